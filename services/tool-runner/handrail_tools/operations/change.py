"""An operation's next version, and what it tells the browser, the review and the audit log."""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from handrail import jsontext, tracing
from handrail.errors import InvalidData
from handrail.models import (
    ExecutionEventType,
    ExecutionStatus,
    OutcomeReport,
    OutcomeStatus,
    ReviewStatus,
)
from handrail.models import OperationStatus as Status
from handrail.models.events import ENVELOPE_DEPTH, MAX_EVENT_BYTES, truncate_event
from handrail.models.tools import CHAT
from handrail_service.internal.call_records import AUDIT_LANE
from handrail_service.outbox.messages import EVENTS_LANE, RESUME_LANE, Outgoing
from handrail_tools.operations.auditing import brief, call_record
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.versions import CONNECTION_CHANGED, TOOL_CHANGED

REVIEW_LANE = "review"
WITHDRAW = b"withdraw"
WITHDRAW_FOR_ACCOUNT = b"account"
TELL_OF_TOOL = b"tool"
# How soon a review is asked for again, if asking failed.
REVIEW_RETRY_SECONDS = 3.0

_WITHDRAWALS = {
    TOOL_CHANGED: WITHDRAW,
    CONNECTION_CHANGED: WITHDRAW_FOR_ACCOUNT,
    "need_connection": WITHDRAW_FOR_ACCOUNT,
}
_NOT_DONE = (Status.FAILED, Status.CANCELLED)
_NODE_STATUS = {
    Status.AWAITING_REVIEW: ExecutionStatus.REVIEW,
    Status.QUEUED: ExecutionStatus.QUEUED,
    Status.RUNNING: ExecutionStatus.RUNNING,
    Status.SUCCEEDED: ExecutionStatus.COMPLETED,
    Status.FAILED: ExecutionStatus.FAILED,
    Status.UNKNOWN: ExecutionStatus.FAILED,
    Status.REJECTED: ExecutionStatus.TERMINATED,
    Status.CANCELLED: ExecutionStatus.TERMINATED,
}


class Limits(NamedTuple):
    event_bytes: int = MAX_EVENT_BYTES
    json_depth: int = jsontext.MAX_DEPTH
    lease: float = 0
    """Seconds. Only a process that runs calls needs one."""


@dataclass(frozen=True, slots=True)
class Change:
    """All of it is stored in one transaction, or none of it is."""

    operation: Operation
    messages: list[Outgoing]
    due_in: float | None
    """Seconds until its lease ends, or until its review is next read."""


def change_of(operation: Operation, limits: Limits) -> Change:
    trace = tracing.current() or operation.trace
    event = _encoded(_event(operation), limits)
    messages = [Outgoing(EVENTS_LANE, operation.user_id, event, trace=trace)]
    if report := _report(operation):
        messages.append(Outgoing(REVIEW_LANE, operation.id, report, operation.id, trace))
    # After the report, which waits for every earlier row of its operation.
    if record := call_record(operation):
        messages.append(Outgoing(AUDIT_LANE, operation.id, record, operation.id, trace))
    if operation.status.is_final:
        messages.append(_resume(operation, trace))
    due_in = {Status.RUNNING: limits.lease, Status.AWAITING_REVIEW: REVIEW_RETRY_SECONDS}
    return Change(operation, messages, due_in.get(operation.status))


def _resume(operation: Operation, trace: str | None) -> Outgoing:
    """An `AttributedResume`. Its address comes from the locked row, as that can be set late."""
    is_unapproved = operation.reviewed and operation.approved_digest is None
    is_refused = is_unapproved or operation.status is Status.CANCELLED
    message = {
        "user_id": operation.user_id,
        "graph_id": operation.agent or CHAT,
        "graph_version": 1,
        "graph_exec_id": operation.session_id,
        "node_exec_id": operation.id,
        "status": ReviewStatus.REJECTED if is_refused else ReviewStatus.APPROVED,
        # We cannot count the run's other reviews, and a handler may act only on 0.
        "waiting": 0,
    }
    if operation.agent == CHAT:
        message["agent"] = CHAT
    return Outgoing(RESUME_LANE, "", jsontext.dumps(message), trace=trace)


def _encoded(event: dict[str, Any], limits: Limits) -> bytes:
    """An event that the gateway would skip, as too large or deep, goes without its data."""
    line = jsontext.dumps(event)
    if len(line) <= limits.event_bytes:
        with suppress(InvalidData):
            jsontext.loads(line, limits.json_depth + ENVELOPE_DEPTH)
            return line
    return jsontext.dumps(truncate_event(event))


def _event(operation: Operation) -> dict[str, Any]:
    """A `NodeExecutionEvent`. Its parts are checked already, so it skips the slower model."""
    outputs = {"result": [jsontext.loads_trusted(operation.output)]} if operation.output else {}
    if outputs and operation.key_scope is not None:
        # Run history would show the data to keys with a narrower scope than the caller's.
        outputs["result"][0].pop("data", None)
    event = {
        "event_type": ExecutionEventType.NODE_EXEC_UPDATE,
        # Not the version, which comes round again if the database is restored.
        "event_id": f"{operation.id}.{secrets.token_hex(8)}",
        "user_id": operation.user_id,
        "graph_id": CHAT,
        "graph_version": 1,
        "graph_exec_id": operation.session_id,
        "node_exec_id": operation.id,
        "node_id": operation.tool_name,
        "block_id": "",
        "status": _NODE_STATUS[operation.status],
        "input_data": operation.arguments or {},
        "output_data": outputs,
        "add_time": operation.created_at,
        "queue_time": None,
        "start_time": operation.started_at,
        "end_time": operation.finished_at,
        "operation_status": operation.status,
        "tool_call_id": operation.tool_call_id,
        "agent": operation.agent,
    }
    # Run history hides this step from a key that may not use the connection.
    if connection := operation.connection:
        event["connection"] = connection
    return event


def _report(operation: Operation) -> bytes | None:
    if operation.approved_digest is None:
        return _withdrawal(operation) if operation.reviewed else None
    if operation.status is Status.RUNNING:
        status, message = OutcomeStatus.DISPATCHED, f"Attempt {operation.attempts}"
    elif operation.output:
        status = OutcomeStatus(operation.status)
        message = str(jsontext.loads_trusted(operation.output)["message"])
    else:
        return None
    report = OutcomeReport(
        status=status,
        message=message if operation.settled_by else brief(message),
        digest=operation.approved_digest if operation.attempts else None,
        settled_by=operation.settled_by,
        never_dispatched=not operation.attempts and operation.status in _NOT_DONE,
    )
    return report.model_dump_json().encode()


def _withdrawal(operation: Operation) -> bytes | None:
    """For a call that has ended while its review may still wait."""
    if operation.status is Status.FAILED and operation.output:
        output = jsontext.loads_trusted(operation.output)
        return _WITHDRAWALS.get(output.get("error", output["type"]))
    return WITHDRAW if operation.status is Status.CANCELLED else None
