"""A call as the Vercel AI SDK's UI message stream. Version 6.0.0 refuses any unknown key."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from sse_starlette import EventSourceResponse
from starlette.responses import Response

from handrail import jsontext
from handrail.errors import InvalidData
from handrail.models import Operation, OperationStatus, ToolCall
from handrail_service.web.observe import error_response
from handrail_tools.calls.answers import Answer
from handrail_tools.calls.commands.follow import FollowedCall

# A refusal comes within this time, and can then have its own HTTP status.
SECONDS_BEFORE_STREAMING = 1.0
HEADERS = {"x-vercel-ai-ui-message-stream": "v1"}

Part = dict[str, Any]


async def stream_call(followed: FollowedCall, call: ToolCall, keep_alive: float) -> Response:
    await followed.wait_for_news(SECONDS_BEFORE_STREAMING)
    if followed.answer.done():
        followed.answer.result()

    async def events() -> AsyncIterator[bytes]:
        try:
            async for part in _parts(followed, call, keep_alive):
                yield b"data: " + jsontext.dumps(part) + b"\n\n"
            yield b"data: [DONE]\n\n"
        finally:
            followed.answer.cancel()

    return EventSourceResponse(events(), headers=HEADERS, ping=keep_alive, sep="\n")


async def _parts(followed: FollowedCall, call: ToolCall, tick: float) -> AsyncIterator[Part]:
    of_call = {"toolCallId": call.tool_call_id}
    yield {"type": "start"}
    yield {"type": "tool-input-available", **of_call, "toolName": call.name, "input": _input(call)}
    asked = False
    async for update in followed.updates(tick):
        if isinstance(update, Operation):
            if update.status is OperationStatus.AWAITING_REVIEW and not asked:
                asked = True
                yield {
                    "type": "tool-approval-request",
                    "approvalId": update.operation_id,
                    **of_call,
                }
            if not update.status.is_final:
                yield _status(call, update)
        elif update:
            yield _data(call, progress=update.model_dump())
    try:
        answer = followed.answer.result()
    except Exception as error:
        yield {"type": "error", "errorText": bytes(error_response(error).body).decode()}
    else:
        if answer.operation:
            yield _status(call, answer.operation)
        yield _outcome(answer) | of_call
    yield {"type": "finish"}


def _input(call: ToolCall) -> Any:
    if isinstance(call.arguments, str):
        with suppress(InvalidData):
            return jsontext.loads(call.arguments)
    return call.arguments


def _status(call: ToolCall, operation: Operation) -> Part:
    # The protocol's denial has no key for the reviewer's message, so it travels here.
    result = operation.result if _was_denied(operation) else None
    denial = jsontext.loads_trusted(result.output) if result else {}
    return _data(
        call,
        operation_id=operation.operation_id,
        status=operation.status,
        progress=operation.progress and operation.progress.model_dump(),
        message=denial.get("message"),
        **({"revise": True} if denial.get("revise") else {}),
    )


def _data(call: ToolCall, **data: Any) -> Part:
    """The client keeps only the latest part with one id."""
    return {"type": "data-operation", "id": call.tool_call_id, "data": data}


def _was_denied(operation: Operation | None) -> bool:
    return operation is not None and operation.status is OperationStatus.REJECTED


def _outcome(answer: Answer) -> Part:
    if _was_denied(answer.operation):
        return {"type": "tool-output-denied"}
    if answer.result.success:
        return {"type": "tool-output-available", "output": answer.result.output}
    return {"type": "tool-output-error", "errorText": answer.result.output}
