"""The AsyncAPI document for the socket's frames and the broker's messages, from the models."""

import inspect
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from handrail import broker, models
from handrail.models import WSMethod
from handrail.models.events import TextDeltaEvent

_REQUESTS: dict[WSMethod, type[BaseModel] | None] = {
    WSMethod.AUTHENTICATE: models.WSAuthenticate,
    WSMethod.SUBSCRIBE_GRAPH_EXEC: models.WSSubscribeGraphExecution,
    WSMethod.SUBSCRIBE_GRAPH_EXECS: models.WSSubscribeGraphExecutions,
    WSMethod.UNSUBSCRIBE: models.WSUnsubscribe,
    WSMethod.HEARTBEAT: None,
}
_PUSHES: dict[WSMethod, type[BaseModel]] = {
    WSMethod.GRAPH_EXECUTION_EVENT: models.GraphExecutionEvent,
    WSMethod.NODE_EXECUTION_EVENT: models.NodeExecutionEvent,
    WSMethod.TEXT_DELTA: TextDeltaEvent,
    WSMethod.NOTIFICATION: models.NotificationPayload,
}
_EVENTS = (
    models.GraphExecutionEvent,
    models.NodeExecutionEvent,
    TextDeltaEvent,
    models.NotificationEvent,
)
_OTHERS = (models.WSMessage, models.WSPush, models.WSReply, models.WSPong, models.ResumeMessage)


@cache  # Anyone may ask for it, and building it holds up every socket.
def build_asyncapi() -> dict[str, Any]:
    used: list[type[BaseModel]] = [
        *filter(None, _REQUESTS.values()),
        *_PUSHES.values(),
        *_EVENTS,
        *_OTHERS,
    ]
    _, schemas = models_json_schema(
        [(model, "validation") for model in used], ref_template="#/components/schemas/{model}"
    )
    requests = {m.value: _frame(models.WSMessage, m, data) for m, data in _REQUESTS.items()}
    pushes = {m.value: _frame(models.WSPush, m, data) for m, data in _PUSHES.items()}
    replies = {"reply": _message(models.WSReply), "pong": _message(models.WSPong)}
    events = {model.__name__: _message(model, required=["event_type"]) for model in _EVENTS}
    resumes = {"resume": _message(models.ResumeMessage)}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Handrail frames and broker messages", "version": version("handrail")},
        "defaultContentType": broker.JSON,
        "channels": {
            "socket": {"address": "/ws", "messages": requests | replies | pushes},
            "events": {
                "address": broker.EVENTS_EXCHANGE,
                "description": "The routing key is the user id. With the content type "
                f"`{broker.NDJSON}`, a body holds several of that user's events, one a line.",
                "messages": events,
                "bindings": {
                    "amqp": {
                        "is": "routingKey",
                        "exchange": {
                            "name": broker.EVENTS_EXCHANGE,
                            "type": "fanout",
                            "durable": True,
                        },
                    }
                },
            },
            "resume": {
                "address": broker.RESUME_QUEUE_PREFIX + "{resume_queue}",
                "description": "A durable quorum queue.",
                "parameters": {
                    "resume_queue": {"description": "As given in the review's request."}
                },
                "messages": resumes,
            },
        },
        "operations": {
            "answerRequest": _operation("receive", "socket", requests)
            | {"reply": _on_channel("socket", replies)},
            "pushEvent": _operation("send", "socket", pushes),
            "readEvent": _operation("receive", "events", events),
            "resumeRun": _operation("send", "resume", resumes),
        },
        "components": {"schemas": schemas["$defs"]},
    }


def _schema(model: type[BaseModel]) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{model.__name__}"}


def _message(model: type[BaseModel], **narrowed: Any) -> dict[str, Any]:
    payload = {"allOf": [_schema(model), narrowed]} if narrowed else _schema(model)
    return {"summary": inspect.getdoc(model), "payload": payload}


def _frame(
    envelope: type[BaseModel], method: WSMethod, data: type[BaseModel] | None
) -> dict[str, Any]:
    properties = {"method": {"const": method.value}, "data": _schema(data) if data else {}}
    return _message(envelope, properties=properties, required=["data"] if data else [])


def _operation(action: str, channel: str, messages: dict[str, Any]) -> dict[str, Any]:
    return {"action": action, **_on_channel(channel, messages)}


def _on_channel(channel: str, messages: dict[str, Any]) -> dict[str, Any]:
    place = f"#/channels/{channel}"
    return {
        "channel": {"$ref": place},
        "messages": [{"$ref": f"{place}/messages/{name}"} for name in messages],
    }
