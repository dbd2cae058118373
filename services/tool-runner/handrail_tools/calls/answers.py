"""What a call is answered with."""

from dataclasses import dataclass
from urllib.parse import quote

from handrail import models
from handrail.errors import ApiError, Erased
from handrail.models import OperationStatus, StreamToolOutputAvailable, ToolCall
from handrail.tools import results
from handrail.tools.results import Output
from handrail_tools.calls.access import Principal
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.views import shown
from handrail_tools.settings import ToolsSettings


@dataclass(frozen=True, slots=True)
class Answer:
    result: StreamToolOutputAvailable
    operation: models.Operation | None = None
    """Set for a stored call."""
    joined: bool = False
    """Whether this is the answer of an earlier, identical call."""
    collected: models.Operation | None = None
    """The operation whose result `get_operation` has returned."""

    @property
    def tells_of(self) -> models.Operation | None:
        return self.collected or self.operation


def unstored(call: ToolCall, output: Output, success: bool = False) -> Answer:
    return Answer(results.result(output, call.name, call.session_id, call.tool_call_id, success))


def in_doubt(call: ToolCall, operation_id: str) -> Answer:
    message = (
        f"{call.name} may have run, or may yet: the database did not answer. Do not call it again. "
        "get_operation tells what became of it; if that does not find it, it never ran."
    )
    return unstored(
        call, {"type": "outcome_unknown", "message": message, "operation_id": operation_id}
    )


def first(settings: ToolsSettings, stored: Operation) -> Answer:
    operation = shown(stored)
    _refuse_if_erased(operation)
    return Answer(operation.result or _pending(settings, operation, "operation_started"), operation)


def repeated(
    settings: ToolsSettings,
    stored: Operation,
    who: Principal,
    fingerprint: str,
    joined: bool = False,
) -> Answer:
    if who.key and stored.agent != who.agent:
        detail = "This tool_call_id was already used in this session, by another agent"
        raise ApiError(409, "call_changed", detail)
    if who.key and stored.is_too_wide_for(who.key):
        detail = "This tool_call_id was already used in this session, with a wider key"
        raise ApiError(409, "call_changed", detail)
    if stored.fingerprint != fingerprint and not stored.erased_by:
        detail = (
            "This tool_call_id was already used in this session, with another name or arguments"
        )
        raise ApiError(409, "call_changed", detail)
    operation = shown(stored)
    _refuse_if_erased(operation, joined)
    return Answer(result_so_far(settings, operation), operation, joined)


def result_so_far(
    settings: ToolsSettings, operation: models.Operation
) -> StreamToolOutputAvailable:
    _refuse_if_erased(operation)
    if operation.status.is_final and operation.result is None:
        detail = f"This call ended as {operation.status}, and its result is no longer kept"
        raise ApiError(410, "result_expired", detail)
    return operation.result or _pending(settings, operation, "operation_in_progress")


def _refuse_if_erased(operation: models.Operation, joined: bool = False) -> None:
    if operation.erased:
        detail = f"This call ended as {operation.status} and has been erased; it never runs again"
        if joined:
            detail += ". If yours is another, send a new `idempotencyKey` in `_meta`"
        raise Erased(410, "erased", detail)


def _pending(
    settings: ToolsSettings, operation: models.Operation, kind: str
) -> StreamToolOutputAvailable:
    name, status = operation.tool_name, operation.status
    waits = status is OperationStatus.AWAITING_REVIEW
    state = "has not run yet: it awaits a person's approval" if waits else f"is {status}"
    output: Output = {
        "type": kind,
        "message": f"{name} {state}. Do not call it again; get_operation collects its result.",
        "operation_id": operation.operation_id,
        "tool_name": name,
        "status": status,
    }
    if waits:
        page = quote(operation.operation_id, safe="")
        output["review_url"] = f"{settings.inbox_url}/reviews/{page}"
    if kind == "operation_in_progress":
        output["tool_call_id"] = operation.tool_call_id
    return results.result(output, name, operation.session_id, operation.tool_call_id, success=True)
