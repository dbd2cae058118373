"""The events that executors publish and browsers receive."""

import re
import uuid
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, StrictInt, model_validator

from handrail import jsontext
from handrail.errors import InvalidData
from handrail.models.base import MAX_AGENT_BYTES, MAX_ID_BYTES, GraphVersion, Id, WireModel

MAX_EVENT_BYTES = 4 * 1024**2
# JavaScript counts exactly up to here.
MAX_TEXT_OFFSET = 2**53 - 1
# A payload at the depth limit still fits inside an event's own keys.
ENVELOPE_DEPTH = 3
_LONGEST_ENCODED_ID = 2 * MAX_ID_BYTES + 2
_WHOLE_HOUR_OFFSET = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?[+-]\d\d")
_BASIC_FORMAT = re.compile(r"\d{8}T\d{6}(\.\d+)?(Z|[+-]\d\d(\d\d)?)?")


def _more_of_iso_8601(value: Any) -> Any:
    """Two forms that pydantic lacks. PostgreSQL prints the first."""
    forms = _WHOLE_HOUR_OFFSET, _BASIC_FORMAT
    if isinstance(value, str) and any(form.fullmatch(value) for form in forms):
        return datetime.fromisoformat(value)
    return value


_Time = Annotated[datetime, BeforeValidator(_more_of_iso_8601)]


class ExecutionStatus(StrEnum):
    INCOMPLETE = "INCOMPLETE"
    QUEUED = "QUEUED"
    RUNNING = "RUNNING"
    REVIEW = "REVIEW"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    TERMINATED = "TERMINATED"


ENDS_TEXT = frozenset({"COMPLETED", "FAILED", "TERMINATED", "INCOMPLETE"})
"""The statuses after which a step writes no more."""


class ExecutionEventType(StrEnum):
    GRAPH_EXEC_UPDATE = "graph_execution_update"
    NODE_EXEC_UPDATE = "node_execution_update"
    TEXT_DELTA = "text_delta"
    NOTIFICATION = "notification"


class _Event(WireModel):
    model_config = ConfigDict(extra="allow")

    event_id: Id | None = None
    """A repeat of one of a user's ids within the replay window is dropped."""


class GraphExecutionEvent(_Event):
    """A full snapshot of a run."""

    event_type: Literal[ExecutionEventType.GRAPH_EXEC_UPDATE] = ExecutionEventType.GRAPH_EXEC_UPDATE
    id: Id
    user_id: Id
    graph_id: Id
    status: ExecutionStatus
    graph_version: GraphVersion = 1
    inputs: dict[str, Any] = {}
    outputs: dict[str, list[Any]] = {}
    started_at: _Time | None = None
    ended_at: _Time | None = None
    stats: dict[str, Any] | None = None
    credential_inputs: dict[str, Any] | None = None
    nodes_input_masks: dict[str, Any] | None = None
    preset_id: str | None = None
    share_token: str | None = None
    is_shared: bool = False


class NodeExecutionEvent(_Event):
    """A full snapshot of one call of a step."""

    event_type: Literal[ExecutionEventType.NODE_EXEC_UPDATE] = ExecutionEventType.NODE_EXEC_UPDATE
    user_id: Id
    graph_id: Id
    graph_exec_id: Id
    node_exec_id: Id
    node_id: Id
    status: ExecutionStatus
    graph_version: GraphVersion = 1
    block_id: str = ""
    input_data: dict[str, Any] = {}
    output_data: dict[str, list[Any]] = {}
    add_time: _Time | None = None
    queue_time: _Time | None = None
    start_time: _Time | None = None
    end_time: _Time | None = None


class TextDeltaEvent(_Event):
    """A piece of the text that a step is writing."""

    event_type: Literal[ExecutionEventType.TEXT_DELTA] = ExecutionEventType.TEXT_DELTA
    user_id: Id
    graph_id: Id
    graph_exec_id: Id
    node_exec_id: Id
    node_id: Id
    offset: Annotated[StrictInt, Field(ge=0, le=MAX_TEXT_OFFSET)]
    """How many code points of the step's text come before it. 0 starts the text again."""
    text: str


class NotificationPayload(WireModel):
    """What a `notification` frame carries. Other keys pass through."""

    model_config = ConfigDict(extra="allow")

    type: str
    event: str


class NotificationEvent(_Event):
    """A message for every socket of one user, or of one group."""

    event_type: Literal[ExecutionEventType.NOTIFICATION] = ExecutionEventType.NOTIFICATION
    user_id: Id | None = None
    group: Id | None = None
    payload: NotificationPayload

    @model_validator(mode="after")
    def _one_recipient(self) -> Self:
        if (self.user_id is None) == (self.group is None):
            raise ValueError("A notification needs exactly one of user_id and group")
        return self


Event = Annotated[
    GraphExecutionEvent | NodeExecutionEvent | TextDeltaEvent | NotificationEvent,
    Field(discriminator="event_type"),
]


class EventsAccepted(WireModel):
    """The answer to events that are sent over HTTP."""

    accepted: int
    """How many the broker has confirmed."""


def as_inputs(data: Any) -> dict[str, Any]:
    """JSON data as an event's inputs, which are always named."""
    return data if isinstance(data, dict) else {"input": data}


def encode_event(event: Event, max_bytes: int = MAX_EVENT_BYTES) -> bytes:
    """One line of JSON that can safely be sent twice, truncated if it is over `max_bytes`."""
    data = jsontext.plain(event, jsontext.MAX_DEPTH + ENVELOPE_DEPTH)
    if isinstance(event, TextDeltaEvent) and event.offset and not event.event_id:
        del data["event_id"]  # The offset shows a repeat.
    else:
        data["event_id"] = event.event_id or uuid.uuid4().hex
    line = jsontext.dumps(data)
    if len(line) > max_bytes:
        line = jsontext.dumps(truncate_event(data, max_bytes))
    if len(line) > max_bytes:
        raise InvalidData(f"The event is over {max_bytes} bytes even with only its ids")
    return line


def truncate_event(event: dict[str, Any], max_bytes: int = MAX_EVENT_BYTES) -> dict[str, Any]:
    """The event without what makes it large, marked as `truncated`."""
    model: type[_Event]
    cut: dict[str, Any]
    match event["event_type"]:
        case ExecutionEventType.GRAPH_EXEC_UPDATE:
            model, cut = GraphExecutionEvent, event | {"inputs": {}, "outputs": {}}
        case ExecutionEventType.NODE_EXEC_UPDATE:
            model, cut = NodeExecutionEvent, event | {"input_data": {}, "output_data": {}}
        case ExecutionEventType.TEXT_DELTA:
            # The offset after it shows that something is missing.
            after = min(event["offset"] + len(event["text"]), MAX_TEXT_OFFSET)
            model, cut = TextDeltaEvent, event | {"offset": after, "text": ""}
        case _:
            kept = {key: event["payload"][key] for key in ("type", "event")}
            return event | {"payload": kept | {"truncated": True}}
    cut["truncated"] = True
    if len(jsontext.dumps(cut)) <= max_bytes:
        return cut
    # The bulk is in `stats`, say, or an unknown key. The change of status must still arrive.
    bare = {name: cut[name] for name in cut if name in model.model_fields}
    for name, value in bare.items():
        if len(jsontext.dumps(value)) > _LONGEST_ENCODED_ID:
            bare[name] = model.model_fields[name].default
    # Without its agent, the event would pass for one of the agent that `graph_id` names.
    if isinstance(agent := event.get("agent"), str) and len(agent) <= MAX_AGENT_BYTES:
        bare["agent"] = agent
    return bare | {"truncated": True}
