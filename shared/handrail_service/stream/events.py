"""From the stream's messages to valid events.

The models in `handrail.models.events` decide what is valid. Nearly every event is also in a
narrower form that msgspec checks several times faster, and only the others meet the models.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from pydantic import BaseModel, TypeAdapter, ValidationError

from handrail import jsontext
from handrail.errors import InvalidData, problems, summarise
from handrail.models import events as models
from handrail.models.base import MAX_AGENT_BYTES, MAX_ID_BYTES
from handrail_service.stream.cursors import position_of
from handrail_service.stream.message import Message

# What an event counts for in the replay window beside its JSON: about what Python spends on it.
ENTRY_OVERHEAD = 512

_Id = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_BYTES)]
_Version = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]
_Time = datetime | None


class _Run(msgspec.Struct, tag_field="event_type", tag="graph_execution_update", gc=False):
    id: _Id
    user_id: _Id
    graph_id: _Id
    status: models.ExecutionStatus
    graph_version: _Version
    inputs: dict[str, Any]
    outputs: dict[str, list[Any]]
    started_at: _Time
    ended_at: _Time
    stats: dict[str, Any] | None
    credential_inputs: dict[str, Any] | None
    nodes_input_masks: dict[str, Any] | None
    preset_id: str | None
    share_token: str | None
    is_shared: bool
    event_id: _Id | None = None

    def ids(self) -> str:
        return f"{self.id}{self.user_id}{self.graph_id}{self.event_id}"


class _Node(msgspec.Struct, tag_field="event_type", tag="node_execution_update", gc=False):
    user_id: _Id
    graph_id: _Id
    graph_exec_id: _Id
    node_exec_id: _Id
    node_id: _Id
    status: models.ExecutionStatus
    graph_version: _Version
    block_id: str
    input_data: dict[str, Any]
    output_data: dict[str, list[Any]]
    add_time: _Time
    queue_time: _Time
    start_time: _Time
    end_time: _Time
    event_id: _Id | None = None

    def ids(self) -> str:
        run = f"{self.user_id}{self.graph_id}{self.graph_exec_id}"
        return f"{run}{self.node_exec_id}{self.node_id}{self.event_id}"


class Piece(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A `text_delta`."""

    event_type: Literal["text_delta"]
    user_id: _Id
    graph_id: _Id
    graph_exec_id: _Id
    node_exec_id: _Id
    node_id: _Id
    offset: Annotated[int, msgspec.Meta(ge=0, le=models.MAX_TEXT_OFFSET)]
    text: str
    agent: Annotated[str, msgspec.Meta(max_length=MAX_AGENT_BYTES)] | None = None
    event_id: _Id | None = None

    def ids(self) -> str:
        run = f"{self.user_id}{self.graph_id}{self.graph_exec_id}"
        return f"{run}{self.node_exec_id}{self.node_id}{self.event_id}"


class InvalidEvent(InvalidData):
    """JSON that is not an event. Each of its `problems` names a field."""

    def __init__(self, found: list[dict[str, Any]]) -> None:
        super().__init__(summarise(found))
        self.problems = found


def _defaults(model: type[BaseModel]) -> dict[str, Any]:
    return {
        name: field.default
        for name, field in model.model_fields.items()
        if not field.is_required() and name not in ("event_id", "event_type")
    }


_FORMS: dict[str, tuple[type[_Run | _Node | Piece], dict[str, Any]]] = {
    models.ExecutionEventType.GRAPH_EXEC_UPDATE.value: (
        _Run,
        _defaults(models.GraphExecutionEvent),
    ),
    models.ExecutionEventType.NODE_EXEC_UPDATE.value: (_Node, _defaults(models.NodeExecutionEvent)),
    models.ExecutionEventType.TEXT_DELTA.value: (Piece, {}),
}
_decode_piece = msgspec.json.Decoder(Piece).decode
_MODELS: TypeAdapter[models.Event] = TypeAdapter(models.Event)


def lines_of(messages: list[Message]) -> Iterator[tuple[int, bytes]]:
    """Each line that should be an event, with its position."""
    for message in messages:
        body = message.body
        if not message.is_batch:
            # A blank body is an empty batch, whatever its content type.
            if body and not body.isspace():
                yield position_of(message.offset, 1), body
            continue
        for position, line in enumerate(body.split(b"\n"), position_of(message.offset, 1)):
            if line and not line.isspace():
                yield position, line


def plain_piece(line: bytes, max_bytes: int) -> Piece | None:
    """The line as a piece of text, if it is plainly a valid one. Otherwise ask `read_event`."""
    if len(line) > max_bytes or b'"text_delta"' not in line:
        return None
    try:
        piece = _decode_piece(line)
    except ValueError:
        return None
    ids = piece.ids()
    return piece if ids.isascii() and ids.isprintable() else None


def read_event(
    line: bytes, max_bytes: int = models.MAX_EVENT_BYTES, max_depth: int = jsontext.MAX_DEPTH
) -> dict[str, Any]:
    """Check an event and fill in its defaults, or raise `InvalidData` naming the cause."""
    event: dict[str, Any] = jsontext.loads(line, max_depth + models.ENVELOPE_DEPTH)
    try:
        form, defaults = _FORMS[event["event_type"]]
        # The publisher's keys come first and keep their order.
        event = {**event, **defaults, **event}
        ids = msgspec.convert(event, form).ids()
        is_plain = ids.isascii() and ids.isprintable()
    except (msgspec.ValidationError, KeyError, TypeError):
        is_plain = False
    if not is_plain:
        event = _by_the_models(event)
    if len(line) <= max_bytes:
        return event
    event = models.truncate_event(event, max_bytes)
    delivered = event if event["event_type"] in _FORMS else event["payload"]
    if len(jsontext.dumps(delivered)) > max_bytes:
        raise InvalidData(f"The event is over {max_bytes} bytes even without inputs and outputs")
    return event


def identity_of(event: dict[str, Any]) -> str | None:
    """What a repeat of this event would share with it, if it has an `event_id`."""
    event_id, user_id = event.get("event_id"), event.get("user_id")
    if not event_id:
        return None
    # No id holds a line break, so these cannot collide.
    return f"\n{event['group']}\n{event_id}" if user_id is None else f"{user_id}\n{event_id}"


def _by_the_models(event: Any) -> dict[str, Any]:
    try:
        model = _MODELS.validate_python(event)
    except ValidationError as error:
        raise InvalidEvent(problems(error)) from None
    checked: dict[str, Any] = event
    # The models are lenient, and browsers get what they made of a 1 for true, or of a Unix time.
    for name in type(model).model_fields:
        value = getattr(model, name)
        if isinstance(value, bool | datetime):
            try:
                msgspec.convert(checked[name], type(value))
            except msgspec.ValidationError:
                checked[name] = jsontext.plain(value)
    return checked
