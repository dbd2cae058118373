"""The events that programs send over HTTP, and which agent an event belongs to."""

import hashlib
from typing import Any

from handrail.errors import ApiError, InvalidData
from handrail.models import ExecutionEventType, Key
from handrail.models.base import check_agent
from handrail_service.identity.agents import agent_for, agent_of_graph, check_scope
from handrail_service.stream import InvalidEvent


def agent_in(event: dict[str, Any]) -> str | None:
    """The agent that a run's or step's event names, or else the one that its `graph_id` implies."""
    try:
        return _named_in(event) or agent_of_graph(event["graph_id"])
    except InvalidData:
        return agent_of_graph(event["graph_id"])


def admitted(event: dict[str, Any], key: Key | None) -> dict[str, Any]:
    """A checked event as it is published for a key or, with none, for the service key."""
    if event["event_type"] == ExecutionEventType.NOTIFICATION:
        if key:
            raise ApiError(403, "forbidden", "A key may send only events of runs and steps")
        return event
    agent = agent_for(key, _named_in(event))
    if key:
        is_step = event["event_type"] != ExecutionEventType.GRAPH_EXEC_UPDATE
        check_scope(key, event["user_id"], event["node_id"] if is_step else None)
        if event_id := event.get("event_id"):
            event = event | {"event_id": _in_namespace(key.agent, event_id)}
    return event | {"agent": agent or agent_of_graph(event["graph_id"])}


def _in_namespace(agent: str, event_id: str) -> str:
    # No id holds a line break, and no agent can choose a hash to equal another's id.
    return "key-" + hashlib.sha256(f"{agent}\n{event_id}".encode()).hexdigest()[:40]


def _named_in(event: dict[str, Any]) -> str | None:
    named = event.get("agent")
    try:
        if not isinstance(named, str | None):
            raise ValueError("Input should be a valid string")
        return named if named is None else check_agent(named)
    except ValueError as error:
        raise InvalidEvent([{"type": "value_error", "loc": ["agent"], "msg": str(error)}]) from None
