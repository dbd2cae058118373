"""Bringing a Pydantic AI conversation up to date with its calls, and a user's "no" to one."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from pydantic_ai import DeferredToolResults, ToolDenied, UserPromptNode
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from handrail.adapters.bridge import Bridge, Conversation, vetted_content
from handrail.runs.result import ToolResult
from handrail.runs.talk import News
from handrail.tools.images import text_and_images
from handrail.tools.model_calls import ModelCall


def as_model_call(call: ToolCallPart) -> ModelCall:
    return ModelCall(call.tool_call_id, call.tool_name, call.args)


def returned(result: ToolResult) -> Any:
    text, images = text_and_images(result.output)
    if not result.success:
        return ToolFailed(text)
    shown = [BinaryContent(image.content, media_type=image.media_type) for image in images]
    return [text, *shown] if shown else text


async def has_news_in(run: Bridge, messages: Sequence[ModelMessage], ours: Container[str]) -> bool:
    unanswered = chain.from_iterable(_unanswered(messages, ours).values())
    return await run.has_news(_conversation(messages), unanswered)


def _conversation(messages: Sequence[ModelMessage]) -> Conversation:
    parts = [part for message in messages for part in message.parts]
    return Conversation(
        [text for part in parts if isinstance(part, ToolReturnPart) for text in _texts(part)],
        [text for part in parts if isinstance(part, UserPromptPart) for text in _texts(part)],
    )


async def begin_turn(
    run: Bridge, node: UserPromptNode[Any, Any], messages: list[ModelMessage], ours: Container[str]
) -> None:
    """Answer each call that the conversation has gone past, before the framework refuses to."""
    for position, calls in sorted(_unanswered(messages, ours).items(), reverse=True):
        if any(map(_goes_on, messages[position + 1 :])):
            parts = [_as_part(call, await run.state_of(call)) for call in calls]
            messages.insert(position + 1, ModelRequest(parts))
        else:
            await _answer_last_reply(run, node, calls)
    last = messages[-1] if messages else None
    if node.user_prompt is None and isinstance(last, ModelResponse) and not last.tool_calls:
        # With no prompt, the framework might not ask the model at all.
        node.user_prompt = "\n\n".join((await run.news(_conversation(messages))).notices) or None


async def with_news(run: Bridge, messages: list[ModelMessage]) -> list[ModelMessage]:
    news = await run.news(_conversation(messages))
    *earlier, request = (_vetted(message, news) for message in messages)
    if not (news.notices and isinstance(request, ModelRequest)):
        return [*earlier, request]
    parts = list(request.parts)
    before = len(parts) - bool(parts and isinstance(parts[-1], UserPromptPart))
    parts[before:before] = map(UserPromptPart, news.notices)
    return [*earlier, replace(request, parts=parts)]


def _vetted(message: ModelMessage, news: News) -> ModelMessage:
    if not isinstance(message, ModelRequest):
        return message
    parts = [
        replace(part, content=vetted_content(part.content, news))
        if isinstance(part, UserPromptPart)
        else part
        for part in message.parts
    ]
    return message if parts == message.parts else replace(message, parts=parts)


async def _answer_last_reply(
    run: Bridge, node: UserPromptNode[Any, Any], calls: list[ModelCall]
) -> None:
    given = node.deferred_tool_results or DeferredToolResults()
    results = replace(given, calls=dict(given.calls), approvals=dict(given.approvals))
    for call in calls:
        answer = results.calls.get(call.id, results.approvals.get(call.id))
        result = None
        if answer is False or isinstance(answer, ToolDenied):
            result = await run.decline(call, _reason_in(answer))
        elif answer is None and node.user_prompt is not None:
            result = await run.state_of(call)
        if result:
            results.approvals.pop(call.id, None)
            results.calls[call.id] = returned(result)
            node.deferred_tool_results = results


def _reason_in(denial: object) -> str | None:
    return denial.message if isinstance(denial, ToolDenied) and denial != ToolDenied() else None


def _unanswered(
    messages: Sequence[ModelMessage], ours: Container[str]
) -> dict[int, list[ModelCall]]:
    """Our calls that have no result, by the position of their reply."""
    requests = (message for message in messages if isinstance(message, ModelRequest))
    answered = {getattr(part, "tool_call_id", None) for each in requests for part in each.parts}
    found: dict[int, list[ModelCall]] = {}
    for position, message in enumerate(messages):
        for call in message.tool_calls if isinstance(message, ModelResponse) else ():
            if call.tool_name in ours and call.tool_call_id not in answered:
                found.setdefault(position, []).append(as_model_call(call))
    return found


def _goes_on(message: ModelMessage) -> bool:
    """Whether a message starts a new turn, rather than holding a paused reply's results."""
    if isinstance(message, ModelResponse):
        return True
    return not any(isinstance(part, ToolReturnPart) for part in message.parts) and any(
        isinstance(part, UserPromptPart) for part in message.parts
    )


def _as_part(call: ModelCall, result: ToolResult) -> ToolReturnPart:
    if result.success:
        return ToolReturnPart(call.name, returned(result), call.id)
    return ToolReturnPart(call.name, text_and_images(result.output)[0], call.id, outcome="failed")


def _texts(part: ToolReturnPart | UserPromptPart) -> Iterator[str]:
    content = part.content if isinstance(part.content, list | tuple) else [part.content]
    return (each for each in content if isinstance(each, str))
