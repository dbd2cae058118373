"""From a model's message with tool calls to the messages that answer it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from handrail.errors import ApiError, InvalidData
from handrail.models import StreamToolOutputAvailable
from handrail.tools import results

Message = dict[str, Any]

# These refuse one call for what it is, so the model is told. After any other failure the call
# may have run, and a model would try again under a new id; the caller repeats it under its own.
_REFUSES_THE_CALL = frozenset({409, 410, 413, 422})


@dataclass(frozen=True)
class ModelCall:
    id: str
    name: str
    arguments: dict[str, Any] | str


Run = Callable[[ModelCall], Awaitable[StreamToolOutputAvailable]]


async def answer_tool_calls(message: Any, run: Run, session_id: str) -> list[Message]:
    """Run the calls in `message` side by side, and word the results as its provider does."""

    async def run_all(calls: list[ModelCall]) -> list[StreamToolOutputAvailable]:
        tasks = [_result_of(call, run, session_id) for call in calls]
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        return [each for each in outcomes if isinstance(each, StreamToolOutputAvailable)]

    parts = _parts_of(message)
    if calls := [_chat_call(part) for part in parts if _get(part, "type") == "function"]:
        return [
            {"role": "tool", "tool_call_id": call.id, "content": result.output}
            for call, result in zip(calls, await run_all(calls), strict=True)
        ]
    if calls := _calls(parts, "function_call", id="call_id", arguments="arguments"):
        return [
            {"type": "function_call_output", "call_id": call.id, "output": result.output}
            for call, result in zip(calls, await run_all(calls), strict=True)
        ]
    if calls := _calls(parts, "tool_use", id="id", arguments="input"):
        blocks = [
            {
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": result.output,
                "is_error": not result.success,
            }
            for call, result in zip(calls, await run_all(calls), strict=True)
        ]
        # Anthropic wants all of a turn's results in one message.
        return [{"role": "user", "content": blocks}]
    return []


def _get(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, Mapping) else getattr(value, key, None)


def _parts_of(message: Any) -> list[Any]:
    if isinstance(message, list):
        return message
    if isinstance(output := _get(message, "output"), list):
        return output
    if _get(message, "role") != "assistant":
        raise TypeError(
            "Expected an assistant's message: `completion.choices[0].message` or a `Response` "
            "from OpenAI, or a `Message` from Anthropic"
        )
    parts = _get(message, "tool_calls") or _get(message, "content")
    return parts if isinstance(parts, list) else []


def _chat_call(part: Any) -> ModelCall:
    function = _get(part, "function")
    return ModelCall(_get(part, "id"), _get(function, "name"), _get(function, "arguments"))


def _calls(parts: list[Any], kind: str, *, id: str, arguments: str) -> list[ModelCall]:
    return [
        ModelCall(_get(part, id), _get(part, "name"), _get(part, arguments))
        for part in parts
        if _get(part, "type") == kind
    ]


async def _result_of(call: ModelCall, run: Run, session_id: str) -> StreamToolOutputAvailable:
    try:
        return await run(call)
    except InvalidData as error:
        output = results.error("invalid_arguments", f"Invalid arguments: {error}")
    except ApiError as refusal:
        if refusal.status not in _REFUSES_THE_CALL:
            raise
        output = results.error(refusal.code, str(refusal))
    return results.result(output, call.name, session_id, call.id)
