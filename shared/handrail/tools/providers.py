"""Each provider's shapes: of a tool's definition, of its calls, and of their results."""

from collections.abc import Awaitable, Callable
from typing import Any

from handrail.models import StreamToolOutputAvailable
from handrail.tools.base import BaseTool
from handrail.tools.images import text_and_images
from handrail.tools.model_calls import ModelCall
from handrail.tools.replies import field, unfit_anthropic_message, unfit_choice, unfit_response

Message = dict[str, Any]
_Result = StreamToolOutputAvailable
_Run = Callable[[list[ModelCall], str | None], Awaitable[list[_Result]]]


def definition_of(
    tool: BaseTool, format: str, schema: dict[str, Any], strict: bool = False
) -> dict[str, Any]:
    named = {"name": tool.name, "description": tool.description}
    flag = {"strict": True} if strict else {}
    if format == "anthropic":
        return {**named, "input_schema": schema, **flag}
    if format == "openai-responses":
        # This API is strict unless it is told otherwise.
        return {"type": "function", **named, "parameters": schema, "strict": strict}
    return {"type": "function", "function": {**named, "parameters": schema, **flag}}


async def answer_tool_calls(reply: Any, run: _Run) -> list[Message]:
    """Run the calls in `reply`, and word the results as its provider does."""
    reply = _only_choice(reply)
    parts = _parts_of(field(reply, "message") or reply)
    if calls := [_chat_call(part) for part in parts if _is_chat_call(part)]:
        return _chat_messages(calls, await run(calls, unfit_choice(reply)))
    if calls := _calls(parts, "function_call", id="call_id", arguments="arguments"):
        return list(map(_response_item, calls, await run(calls, unfit_response(reply, parts))))
    if calls := _calls(parts, "tool_use", id="id", arguments="input"):
        results = await run(calls, unfit_anthropic_message(reply))
        # Anthropic wants all of a turn's results in one message.
        return [{"role": "user", "content": list(map(_anthropic_block, calls, results))}]
    return []


def message_id_of(reply: Any) -> str | None:
    """A whole reply has one. A chat completion's choice and message have none."""
    return found if isinstance(found := field(reply, "id"), str) and found else None


def _only_choice(reply: Any) -> Any:
    """A chat completion's choice. Any other reply is returned as it is."""
    choices = field(reply, "choices")
    if choices is None:
        return reply
    if len(choices) != 1:
        raise TypeError(f"The completion has {len(choices)} choices. Pass the one that you keep")
    return choices[0]


def _parts_of(message: Any) -> list[Any]:
    if isinstance(message, list):
        return message
    if isinstance(output := field(message, "output"), list):
        return output
    if field(message, "role") != "assistant":
        raise TypeError(
            "Expected a model's reply: a `ChatCompletion` or a `Response` from OpenAI, "
            "or a `Message` from Anthropic"
        )
    parts = field(message, "tool_calls") or field(message, "content")
    return parts if isinstance(parts, list) else []


def _is_chat_call(part: Any) -> bool:
    # Not by its `type`, which some servers leave out.
    return field(part, "function") is not None


def _chat_call(part: Any) -> ModelCall:
    function = field(part, "function")
    return ModelCall(field(part, "id"), field(function, "name") or "", field(function, "arguments"))


def _calls(parts: list[Any], kind: str, *, id: str, arguments: str) -> list[ModelCall]:
    return [
        ModelCall(field(part, id), field(part, "name") or "", field(part, arguments))
        for part in parts
        if field(part, "type") == kind
    ]


def _chat_messages(calls: list[ModelCall], results: list[_Result]) -> list[Message]:
    """A `tool` message holds only text, so images follow in a `user` message."""
    messages: list[Message] = []
    shown: list[Message] = []
    for call, result in zip(calls, results, strict=True):
        text, images = text_and_images(result.output)
        messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
        if images:
            shown.append({"type": "text", "text": f"The tool call {call.id} returned:"})
            shown += [{"type": "image_url", "image_url": {"url": each.url}} for each in images]
    return [*messages, {"role": "user", "content": shown}] if shown else messages


def _response_item(call: ModelCall, result: _Result) -> Message:
    text, images = text_and_images(result.output)
    shown = [{"type": "input_image", "image_url": image.url} for image in images]
    output = [{"type": "input_text", "text": text}, *shown] if shown else text
    return {"type": "function_call_output", "call_id": call.id, "output": output}


def _anthropic_block(call: ModelCall, result: _Result) -> Message:
    text, images = text_and_images(result.output)
    sources = [{"type": "base64", "media_type": i.media_type, "data": i.encoded} for i in images]
    shown = [{"type": "image", "source": source} for source in sources]
    return {
        "type": "tool_result",
        "tool_use_id": call.id,
        "content": [{"type": "text", "text": text}, *shown] if shown else text,
        "is_error": not result.success,
    }
