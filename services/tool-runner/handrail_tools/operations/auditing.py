"""What the audit log is told of a call, beyond what the call's review says."""

from handrail import jsontext
from handrail_tools.operations.operation import Operation

MAX_MESSAGE_CHARACTERS = 500


def brief(message: str) -> str:
    is_long = len(message) > MAX_MESSAGE_CHARACTERS
    return message[: MAX_MESSAGE_CHARACTERS - 1] + "…" if is_long else message


def call_record(operation: Operation) -> bytes | None:
    """A `CallRecord`. Its parts are checked already, so it skips the slower model."""
    # The review of an approved call is told of its settlement, and records that itself.
    is_told = operation.approved_digest is not None if operation.settled_by else operation.reviewed
    if operation.output is None or is_told:
        return None
    message = str(jsontext.loads_trusted(operation.output).get("message", ""))
    record = {
        "operation_id": operation.id,
        "user_id": operation.user_id,
        "agent": operation.agent,
        "session_id": operation.session_id,
        "tool_call_id": operation.tool_call_id,
        "tool_name": operation.tool_name,
        "status": operation.status,
        "at": operation.finished_at,
        "erased": operation.erased_by is not None,
    }
    if operation.settled_by:
        return jsontext.dumps(record | {"settled_by": operation.settled_by, "message": message})
    arguments = jsontext.dumps(operation.arguments).decode()
    message = brief(message)
    return jsontext.dumps(record | {"arguments": arguments, "message": message})
