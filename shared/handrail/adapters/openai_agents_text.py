"""Passing on the text of a streamed run, for the OpenAI Agents SDK.

No hook sees a stream's events, so each model class's `stream_response` is wrapped. The wrapper
changes no event, and looks only at a request that `HandrailHooks` has announced.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import wraps
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from agents import Model

from handrail.errors import HandrailError
from handrail.runs.attempt import Attempt
from handrail.runs.base import current_attempt
from handrail.runs.text import StepText

_Request = tuple[list[Any], StepText]
# The hooks and the model are given the very same list of items, which is all that links the two.
_announced: WeakKeyDictionary[Attempt, dict[int, _Request]] = WeakKeyDictionary()
_wrapped: WeakSet[type] = WeakSet()


def stream_to(text: StepText, input_items: list[Any]) -> None:
    """Write to `text` what the model streams in answer to `input_items`."""
    _wrap_subclasses_of(Model)
    requests = _requests()
    for key in [key for key, (_, earlier) in requests.items() if not earlier.is_open]:
        del requests[key]
    requests[id(input_items)] = input_items, text


def _requests() -> dict[int, _Request]:
    with suppress(HandrailError):
        return _announced.setdefault(current_attempt(), {})
    return {}


def _wrap_subclasses_of(base: type[Any]) -> None:
    for model in base.__subclasses__():
        if model not in _wrapped and (method := vars(model).get("stream_response")):
            _wrapped.add(model)
            model.stream_response = _watching(method)
        _wrap_subclasses_of(model)


def _watching(stream_response: Callable[..., AsyncIterator[Any]]) -> Callable[..., Any]:
    @wraps(stream_response)
    def watched(*arguments: Any, **options: Any) -> AsyncIterator[Any]:
        events, requests = stream_response(*arguments, **options), _requests()
        key = id(arguments[2]) if len(arguments) > 2 else None
        return _passed_on(events, requests, key) if key in requests else events

    return watched


async def _passed_on(events: Any, requests: dict[int, _Request], key: int) -> AsyncIterator[Any]:
    # Taken out meanwhile, so that a model which wraps another does not write everything twice.
    request = requests.pop(key, None)
    try:
        if request:
            request[1].start_again()
        async for event in events:
            if request and event.type == "response.output_text.delta":
                request[1].write(event.delta)
            yield event
    finally:
        if request:
            requests[key] = request
        if hasattr(events, "aclose"):
            await events.aclose()
