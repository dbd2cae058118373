"""What run history keeps of an event."""

import hashlib
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from handrail import jsontext
from handrail.models import ExecutionEventType, ExecutionStatus, OperationStatus
from handrail_review.events.attribution import agent_in
from handrail_service.stream import identity_of

NEVER_RECORDED = ("credential_inputs", "share_token")
ENDED = frozenset({ExecutionStatus.COMPLETED, ExecutionStatus.FAILED, ExecutionStatus.TERMINATED})

_RUN_EVENT = ExecutionEventType.GRAPH_EXEC_UPDATE.value
_UNKNOWN = OperationStatus.UNKNOWN.value


class RunKey(NamedTuple):
    """Each agent has its own part of a run, so that its events never replace another's."""

    user_id: str
    graph_exec_id: str
    agent: str
    """Empty for none."""


class Entry(msgspec.Struct, gc=False):
    """An event of a run or, if it has a `node_exec_id`, of a step."""

    run: RunKey
    node_exec_id: str | None
    graph_id: str
    status: str
    start: datetime | None
    """When the event says that its run or step began."""
    body: bytes | None
    """None where only a status has changed."""
    identity: bytes | None = None
    """What a repeat of it would share with it."""
    is_paused: bool = False
    """Its event said `REVIEW`, so its status follows its review's."""
    is_unknown: bool = False
    """It tells of a tool call whose outcome is unknown."""
    position: int = 0
    """Where it stands in the `Window`."""
    floor: int = 0
    """Where the window began when it arrived."""
    era: int = 0
    """How often the recorder had lost its place by then."""
    published_after: float = 0
    """The time of the last marker before it in the stream."""


def entry_of(event: dict[str, Any]) -> Entry:
    """The entry for a checked event of a run or a step, which is changed to be what is stored."""
    for name in NEVER_RECORDED:
        event.pop(name, None)
    agent = event["agent"] = agent_in(event)
    if event["event_type"] == _RUN_EVENT:
        run_id, step_id, start = event["id"], None, event["started_at"]
    else:
        run_id, step_id = event["graph_exec_id"], event["node_exec_id"]
        start = event["add_time"] or event["start_time"]
    identity = identity_of(event)
    return Entry(
        RunKey(event["user_id"], run_id, agent or ""),
        step_id,
        event["graph_id"],
        event["status"],
        _time_in(start),
        jsontext.dumps(event),
        hashlib.blake2b(identity.encode(), digest_size=16).digest() if identity else None,
        is_paused=step_id is not None and event["status"] == "REVIEW",
        is_unknown=event.get("operation_status") == _UNKNOWN,
    )


def _time_in(text: str | None) -> datetime | None:
    try:
        time = msgspec.convert(text, datetime)
    except msgspec.ValidationError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def shown(body: bytes | None, status: str) -> dict[str, Any]:
    """A stored event, with the status that its run or step has now."""
    event: dict[str, Any] = jsontext.loads_trusted(body) if body else {}
    return event | {"status": status}
