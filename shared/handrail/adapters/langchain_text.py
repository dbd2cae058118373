"""Passing on the text of a LangChain model that streams. It makes no model stream."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook
from langgraph.constants import TAG_NOSTREAM

from handrail.runs.text import StepText

_writer: ContextVar[BaseCallbackHandler | None] = ContextVar("handrail_text", default=None)
register_configure_hook(_writer, inheritable=False)


@contextmanager
def streaming_to(text: StepText) -> Iterator[None]:
    token = _writer.set(_Writer(text))
    try:
        yield
    finally:
        _writer.reset(token)


class _Writer(BaseCallbackHandler):
    run_inline = True

    def __init__(self, text: StepText) -> None:
        self._text = text
        self._hidden: set[Any] = set()

    def on_chat_model_start(self, *_: Any, run_id: Any, tags: Any = None, **__: Any) -> None:
        """Another call within one step is a retry or a fallback, unless it is tagged as hidden."""
        if TAG_NOSTREAM in (tags or ()):
            self._hidden.add(run_id)
        else:
            self._text.start_again()

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: Any, **_: Any) -> None:
        # A chunk's `text` leaves out reasoning and the arguments of calls.
        if run_id not in self._hidden:
            self._text.write(str(token if chunk is None else chunk.text))

    def on_stream_event(self, event: Any, *, run_id: Any, **_: Any) -> None:
        match event:
            case {"delta": {"type": "text-delta", "text": str(text)}} if run_id not in self._hidden:
                self._text.write(text)
