"""The records that a tool runner asks for."""

from handrail import jsontext
from handrail.models import AuditEvent
from handrail_review.audit.records import SERVICE, SYSTEM, NewRecord, record, user
from handrail_service.internal.call_records import CallRecord, ConnectionRecord

# The most that a runner's HANDRAIL_MAX_JSON_DEPTH can be, which may be above ours.
_ANY_DEPTH = 200


def record_of_connection(told: ConnectionRecord) -> NewRecord:
    details = {"user_id": told.user_id, "connection": told.connection}
    event = AuditEvent.CONNECTED
    if told.change != "connected":
        event, details["cause"] = AuditEvent.DISCONNECTED, told.change
    actor = user(told.user_id) if told.change in ("connected", "disconnected") else SYSTEM
    made = record(event, actor=actor, at=told.at, details=details)
    return made._replace(source=f"{event} {told.account_id}")


def record_of(call: CallRecord, *, erased: bool = False) -> NewRecord:
    """Raises `InvalidData` if the arguments are not JSON."""
    details = {
        "user_id": call.user_id,
        "node_id": call.tool_name,
        "graph_exec_id": call.session_id,
        "tool_call_id": call.tool_call_id,
        "status": call.status,
        "message": call.message,
    }
    digest = call.digest
    if call.arguments is not None:
        details["payload"] = arguments = jsontext.loads(call.arguments, _ANY_DEPTH)
        digest = jsontext.digest(arguments)
    event = AuditEvent.SETTLED if call.settled_by else AuditEvent.TOOL_CALLED
    # A call that proves never to have been sent ends again, after it was unknown.
    source = f"{event} {call.operation_id}" + (" unknown" if call.status == "unknown" else "")
    return record(
        event,
        actor=user(call.settled_by) if call.settled_by else SERVICE,
        at=call.at,
        node_exec_id=call.operation_id,
        agent=call.agent,
        digest=digest,
        details=details,
        erased=erased or call.erased,
    )._replace(source=source)
