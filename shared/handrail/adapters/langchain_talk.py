"""Bringing a LangChain conversation up to date with its calls, and a user's "no" to one."""

from collections.abc import Container, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from handrail.adapters.bridge import Bridge, Conversation, vetted_content
from handrail.adapters.langchain_turns import UNPARSED
from handrail.runs.result import ToolResult
from handrail.runs.talk import News
from handrail.tools.images import text_and_images
from handrail.tools.model_calls import ModelCall

_WORDS_FOR_NO = ("no", "reject", "rejected", "deny", "denied", "decline", "declined")
# LangGraph drops the results of a whole step when new input follows its interrupt.
_NOT_KEPT = "The conversation went on, and this call's result was not kept. It may have run."


def as_model_call(call: ToolCall) -> ModelCall:
    return ModelCall(call["id"], call["name"], call["args"].get(UNPARSED, call["args"]))


def as_message(call: ModelCall, result: ToolResult) -> ToolMessage:
    status = "success" if result.success else "error"
    text, images = text_and_images(result.output)
    shown = [{"type": "image", "base64": i.encoded, "mime_type": i.media_type} for i in images]
    blocks: list[str | dict[str, Any]] = [{"type": "text", "text": text}, *shown]
    content = blocks if shown else text
    return ToolMessage(content, name=call.name, tool_call_id=call.id, status=status)


def as_error(call: ModelCall, text: str) -> ToolMessage:
    return ToolMessage(text, name=call.name, tool_call_id=call.id, status="error")


async def has_news_in(run: Bridge, messages: Sequence[AnyMessage], ours: Container[str]) -> bool:
    calls = (call for each in _unanswered(messages, ours).values() for call in each)
    return await run.has_news(_conversation(messages), (c for c in calls if c.name in ours))


async def brought_up_to_date(
    run: Bridge, messages: Sequence[AnyMessage], ours: Container[str]
) -> list[AnyMessage]:
    news, unanswered = await run.news(_conversation(messages)), _unanswered(messages, ours)
    updated: list[AnyMessage] = []
    for position, message in enumerate(messages):
        updated.append(_vetted(message, news))
        for call in unanswered.get(position, ()):
            if call.name in ours:
                updated.append(as_message(call, await run.state_of(call)))
            else:
                updated.append(as_error(call, _NOT_KEPT))
    before = len(updated) - bool(updated and isinstance(updated[-1], HumanMessage))
    updated[before:before] = map(HumanMessage, news.notices)
    return updated


def _conversation(messages: Sequence[AnyMessage]) -> Conversation:
    return Conversation(
        [str(message.text) for message in messages if isinstance(message, ToolMessage)],
        [message.text for message in messages if isinstance(message, HumanMessage)],
    )


def _vetted(message: AnyMessage, news: News) -> AnyMessage:
    if not isinstance(message, HumanMessage):
        return message
    return message.model_copy(update={"content": vetted_content(message.content, news)})


def _unanswered(messages: Sequence[AnyMessage], ours: Container[str]) -> dict[int, list[ModelCall]]:
    """By the position of each reply in which one of our calls has no result."""
    answered = {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}
    found = {}
    for position, message in enumerate(messages):
        if isinstance(message, AIMessage):
            calls = [as_model_call(c) for c in message.tool_calls if c["id"] not in answered]
            if any(call.name in ours for call in calls):
                found[position] = calls
    return found


def refusal_resumed_with() -> str | None:
    """The reason, perhaps empty, if this call's interrupt was answered with a "no"."""
    while True:
        # An `interrupt` returns each value that the task was resumed with, and then raises.
        try:
            reason = _refusal_in(interrupt(None))
        except GraphInterrupt:
            return None
        if reason is not None:
            return reason


def _refusal_in(value: Any) -> str | None:
    match value:
        case False:
            return ""
        case str() if value.strip().lower() in _WORDS_FOR_NO:
            return ""
        case {"decisions": [decision]} | [decision]:
            return _refusal_in(decision)
        case {"type": "reject"} | {"approved": False}:
            return str(value.get("message") or value.get("reason") or "")
    return None
