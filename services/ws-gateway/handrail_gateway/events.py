"""From a publisher's JSON to what sockets receive."""

from typing import Any

import msgspec

from handrail import jsontext
from handrail.models.base import MAX_AGENT_BYTES
from handrail.models.events import MAX_EVENT_BYTES, ExecutionEventType
from handrail.models.socket import WSMethod
from handrail_gateway.channels import GRAPH, GROUP, RUN, USER, Channel
from handrail_service.identity.agents import agent_of_graph
from handrail_service.stream import Piece, identity_of, read_event

_RUN_TYPE = ExecutionEventType.GRAPH_EXEC_UPDATE.value
_NODE_TYPE = ExecutionEventType.NODE_EXEC_UPDATE.value
_TEXT_TYPE = ExecutionEventType.TEXT_DELTA.value
_RUN_PUSH = WSMethod.GRAPH_EXECUTION_EVENT.encode()
_NODE_PUSH = WSMethod.NODE_EXECUTION_EVENT.encode()
_NOTIFICATION_PUSH = WSMethod.NOTIFICATION.encode()


class Entry(msgspec.Struct, gc=False):
    """A valid event, encoded once for every socket and for the replay window."""

    method: bytes
    data: bytes
    channels: tuple[Channel, ...]
    identity: str | None = None
    """What a repeat of this event would share with it."""
    position: int = 0
    """Its place in the stream; 0 if it came from elsewhere."""
    owner: str = ""
    """Whose share of the replay window it takes."""
    step: str | None = None
    """The id of the step that it tells of."""


def agent_of(named: Any, graph_id: str) -> str:
    """The agent of an event, or an empty string for none."""
    return named if _is_agent(named) else agent_of_graph(graph_id) or ""


def _is_agent(named: Any) -> bool:
    return isinstance(named, str) and 0 < len(named) <= MAX_AGENT_BYTES


def piece_in(event: dict[str, Any]) -> Piece | None:
    """The piece of text that a checked event is, without its unknown keys."""
    if event["event_type"] != _TEXT_TYPE:
        return None
    piece = Piece(**{name: event[name] for name in Piece.__struct_fields__ if name in event})
    piece.agent = piece.agent if _is_agent(piece.agent) else None
    return piece


def parse_event(
    line: bytes, max_bytes: int = MAX_EVENT_BYTES, max_depth: int = jsontext.MAX_DEPTH
) -> Entry:
    """Check, address and encode an event, or raise `InvalidData` naming the cause."""
    return entry_of(read_event(line, max_bytes, max_depth))


def entry_of(event: dict[str, Any]) -> Entry:
    """Address and encode a checked event, other than a piece of text."""
    kind, identity = event["event_type"], identity_of(event)
    user_id: Any = event.get("user_id")
    if kind == _NODE_TYPE:
        run = (RUN, user_id, event["graph_exec_id"])
        return Entry(
            _NODE_PUSH, msgspec.json.encode(event), (run,), identity, step=event["node_exec_id"]
        )
    if kind == _RUN_TYPE:
        both = (RUN, user_id, event["id"]), (GRAPH, user_id, event["graph_id"])
        return Entry(_RUN_PUSH, msgspec.json.encode(event), both, identity)
    channel = (GROUP, event["group"], "") if user_id is None else (USER, user_id, "")
    return Entry(_NOTIFICATION_PUSH, jsontext.dumps(event["payload"]), (channel,), identity)
