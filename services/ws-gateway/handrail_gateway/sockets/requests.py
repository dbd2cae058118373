"""Reading what a client sends."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from handrail import jsontext
from handrail.errors import InvalidData, explain
from handrail.models.socket import WSMessage, WSMethod
from handrail_gateway.sockets.closing import BadRequest

M = TypeVar("M", bound=BaseModel)


def parse_request(text: str | None, max_depth: int) -> WSMessage:
    if text is None:
        raise BadRequest("Invalid message format: frames must be text, not binary")
    try:
        frame = jsontext.loads(text, max_depth)
        if isinstance(frame, dict) and frame.get("method") == WSMethod.HEARTBEAT:
            return WSMessage(method=WSMethod.HEARTBEAT)
        return WSMessage.model_validate(frame)
    except ValidationError as error:
        raise BadRequest(f"Invalid message format: {explain(error)}") from None
    except InvalidData as error:
        raise BadRequest(f"Invalid message format: {error}") from None


def data_of(request: WSMessage, model: type[M]) -> M:
    if not request.data:
        raise BadRequest(f"Subscription data missing: {request.method} needs `data`")
    try:
        return model.model_validate(request.data)
    except ValidationError as error:
        raise BadRequest(f"Invalid message data: {explain(error)}") from None
