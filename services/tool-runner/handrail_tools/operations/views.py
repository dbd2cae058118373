"""A stored call as its caller sees it, and as its tool does."""

from typing import Any

from handrail import models
from handrail.models import ChatSession, Key, OperationStatus, Progress, StreamToolOutputAvailable
from handrail.tools import ToolContext
from handrail_tools.operations.operation import Operation


def shown(call: Operation) -> models.Operation:
    return models.Operation(
        operation_id=call.id,
        tool_name=call.tool_name,
        status=call.status,
        progress=Progress(**call.progress) if call.progress else None,
        result=_result_of(call),
        user_id=call.user_id,
        agent=call.agent,
        session_id=call.session_id,
        tool_call_id=call.tool_call_id,
        arguments=call.arguments,
        reviewed=call.reviewed,
        created_at=call.created_at,
        started_at=call.started_at,
        finished_at=call.finished_at,
        settled_by=call.settled_by,
        erased=call.erased_by is not None,
        opening=call.opening,
        tool_digest=call.tool_digest,
        tool_version=call.tool_version,
        connection=call.connection,
    )


def tool_context(call: Operation) -> ToolContext:
    scope: Any = call.key_scope
    return ToolContext(
        call.user_id,
        ChatSession(session_id=call.session_id, user_id=call.user_id),
        call.tool_call_id,
        call.id,
        frozenset(call.groups),
        agent=call.agent,
        _only_own=call.agent is not None,
        _key=Key.model_construct(**scope) if scope else None,
    )


def _result_of(call: Operation) -> StreamToolOutputAvailable | None:
    if call.output is None or call.erased_by:
        return None
    return StreamToolOutputAvailable(
        toolCallId=call.tool_call_id,
        toolName=call.tool_name,
        output=call.output,
        success=call.status is OperationStatus.SUCCEEDED,
    )
