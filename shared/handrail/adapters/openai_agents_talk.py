"""Bringing an Agents SDK conversation up to date with its calls, and a user's "no" to one."""

from collections.abc import Callable, Container, Sequence
from typing import Any

from agents.tool import DEFAULT_APPROVAL_REJECTION_MESSAGE

from handrail.adapters.bridge import Bridge, Conversation, vetted_content
from handrail.runs.result import ToolResult
from handrail.runs.talk import News
from handrail.tools.images import text_and_images
from handrail.tools.model_calls import ModelCall, is_json_object

# The framework keeps a rejection's message as the call's output, and lets nothing change it later.
# So these stand in the history, and the true state takes their place for each call of the model.
DECLINED = "The user asked to withdraw this call. "
PASSED = "The conversation went on before this call had a result."

Item = Any
_OUTPUT = "function_call_output"


async def has_news_in(run: Bridge, items: Sequence[Item], ours: Container[str]) -> bool:
    outputs = _outputs(items)
    unanswered = (call for call in _calls(items, ours) if outputs.get(call.id, PASSED) == PASSED)
    return await run.has_news(_conversation(items, outputs), unanswered)


async def brought_up_to_date(
    run: Bridge,
    items: Sequence[Item],
    ours: Container[str],
    is_rejected: Callable[[ModelCall], bool] = lambda _: False,
) -> list[Item]:
    outputs = _outputs(items)
    news = await run.news(_conversation(items, outputs))
    updated = [_vetted(item, news) for item in items]
    for call in _calls(items, ours):
        output, result = outputs.get(call.id, PASSED), None
        if output == PASSED:
            result = await run.state_of(call)
        elif _says_no(output) or (is_rejected(call) and not is_json_object(output)):
            reason = output.removeprefix(DECLINED).removeprefix(DEFAULT_APPROVAL_REJECTION_MESSAGE)
            result = await run.decline(call, reason)
        if result:
            _put(updated, call, result)
    before = len(updated) - bool(updated and updated[-1].get("role") == "user")
    updated[before:before] = ({"role": "user", "content": notice} for notice in news.notices)
    return updated


def _conversation(items: Sequence[Item], outputs: dict[str, str]) -> Conversation:
    said = [_text(item["content"]) for item in items if item.get("role") == "user"]
    return Conversation(list(outputs.values()), said)


def _vetted(item: Item, news: News) -> Item:
    """The same object if nothing changes, since a session tells its old items by identity."""
    if item.get("role") != "user":
        return item
    content = vetted_content(item["content"], news)
    return item if content == item["content"] else {**item, "content": content}


def _says_no(output: str) -> bool:
    return output.startswith(DECLINED) or output == DEFAULT_APPROVAL_REJECTION_MESSAGE


def _put(items: list[Item], call: ModelCall, result: ToolResult) -> None:
    """In the place of the call's output, or else at the end of its reply's outputs."""
    text, images = text_and_images(result.output)
    shown = [{"type": "input_image", "image_url": image.url} for image in images]
    output = [{"type": "input_text", "text": text}, *shown] if shown else text
    position = max(at for at, item in enumerate(items) if item.get("call_id") == call.id)
    if items[position].get("type") == _OUTPUT:
        items[position] = {**items[position], "output": output}
        return
    while position < len(items) and items[position].get("type") in ("function_call", _OUTPUT):
        position += 1
    items.insert(position, {"type": _OUTPUT, "call_id": call.id, "output": output})


def _calls(items: Sequence[Item], ours: Container[str]) -> list[ModelCall]:
    return [
        ModelCall(item["call_id"], item["name"], item["arguments"])
        for item in items
        if item.get("type") == "function_call" and item["name"] in ours
    ]


def _outputs(items: Sequence[Item]) -> dict[str, str]:
    return {item["call_id"]: _text(item["output"]) for item in items if item.get("type") == _OUTPUT}


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content if isinstance(part, dict))
