"""From a publisher's JSON to what sockets receive.

The models in `handrail.models.events` decide what is valid. Nearly every event is also in a
narrower form that msgspec checks several times faster, and only the others meet the models.
"""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from pydantic import BaseModel, TypeAdapter, ValidationError

from handrail import jsontext
from handrail.errors import InvalidData, explain
from handrail.models import events as models
from handrail.models.base import MAX_ID_BYTES
from handrail.models.socket import WSMethod
from handrail_gateway.channels import GRAPH, GROUP, RUN, USER, Channel


class Entry(msgspec.Struct, gc=False):
    """A valid event, encoded once for every socket and for the replay window."""

    method: bytes
    data: bytes
    channels: tuple[Channel, ...]
    identity: str | None = None
    """What a repeat of this event would share with it."""
    position: int = 0
    """Its place in the stream; 0 if it came from elsewhere."""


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


def _defaults(model: type[BaseModel]) -> dict[str, Any]:
    return {
        name: field.default
        for name, field in model.model_fields.items()
        if not field.is_required() and name not in ("event_id", "event_type")
    }


_RUN_TYPE = models.ExecutionEventType.GRAPH_EXEC_UPDATE.value
_NODE_TYPE = models.ExecutionEventType.NODE_EXEC_UPDATE.value
_FORMS: dict[str, tuple[type[_Run | _Node], dict[str, Any]]] = {
    _RUN_TYPE: (_Run, _defaults(models.GraphExecutionEvent)),
    _NODE_TYPE: (_Node, _defaults(models.NodeExecutionEvent)),
}
_MODELS: TypeAdapter[models.Event] = TypeAdapter(models.Event)
_RUN_PUSH = WSMethod.GRAPH_EXECUTION_EVENT.encode()
_NODE_PUSH = WSMethod.NODE_EXECUTION_EVENT.encode()
_NOTIFICATION_PUSH = WSMethod.NOTIFICATION.encode()


def parse_event(
    line: bytes, max_bytes: int = models.MAX_EVENT_BYTES, max_depth: int = jsontext.MAX_DEPTH
) -> Entry:
    """Check an event and fill in its defaults, or raise `InvalidData` naming the cause."""
    event = jsontext.loads(line, max_depth + models.ENVELOPE_DEPTH)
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
        return _entry(event)
    entry = _entry(models.truncate_event(event, max_bytes))
    if len(entry.data) > max_bytes:
        raise InvalidData(f"The event is over {max_bytes} bytes even without inputs and outputs")
    return entry


def _by_the_models(event: Any) -> dict[str, Any]:
    try:
        model = _MODELS.validate_python(event)
    except ValidationError as error:
        raise InvalidData(explain(error)) from None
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


def _entry(event: dict[str, Any]) -> Entry:
    kind, event_id = event["event_type"], event.get("event_id")
    user_id: Any = event.get("user_id")
    # No id holds a line break, so these cannot collide.
    identity = event_id and f"{user_id}\n{event_id}"
    if kind == _NODE_TYPE:
        run = (RUN, user_id, event["graph_exec_id"])
        return Entry(_NODE_PUSH, msgspec.json.encode(event), (run,), identity)
    if kind == _RUN_TYPE:
        both = (RUN, user_id, event["id"]), (GRAPH, user_id, event["graph_id"])
        return Entry(_RUN_PUSH, msgspec.json.encode(event), both, identity)
    channel: Channel = (USER, user_id, "")
    if user_id is None:
        channel = (GROUP, event["group"], "")
        identity = event_id and f"\n{event['group']}\n{event_id}"
    return Entry(_NOTIFICATION_PUSH, jsontext.dumps(event["payload"]), (channel,), identity)
