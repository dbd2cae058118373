"""What a tool knows about the call that it serves."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from handrail import jsontext
from handrail.models import ChatSession, Operation, Progress

if TYPE_CHECKING:  # A worker has no use for these models, which are slow to build.
    from handrail.models.agents import Key

MAX_PROGRESS_CHARACTERS = 1000


@dataclass(frozen=True)
class ToolContext:
    """Given to a tool's parameter that is annotated with this class. The model never sees it."""

    user_id: str | None
    session: ChatSession
    tool_call_id: str
    idempotency_key: str
    """The same for every attempt at one call. Pass it to the system that the tool changes."""
    groups: frozenset[str] = frozenset()
    agent: str | None = field(default=None, kw_only=True)
    """The program that made the call, if it has a key or gave its name."""
    access_token: str | None = field(default=None, kw_only=True, repr=False)
    """The user's own, if the tool has a `connection`."""

    _on_progress: Callable[[Progress], None] = field(default=lambda _: None, repr=False)
    # Told True while the call waits where it may never reach its tool, and False as it begins.
    _on_waiting: Callable[[bool], None] = field(default=lambda _: None, repr=False)
    _in_thread: Callable[[Callable[[], Any]], Awaitable[Any]] = field(
        default=asyncio.to_thread, repr=False
    )
    _abandoned: threading.Event = field(default_factory=threading.Event, repr=False)
    # Whether the built-in tools must keep to what belongs to `agent`.
    _only_own: bool = field(default=False, repr=False)
    # The key whose scopes bound what they show.
    _key: "Key | None" = field(default=None, repr=False)
    # The operations whose results they return.
    _collected: list[Operation] = field(default_factory=list, repr=False)

    @property
    def cancelled(self) -> bool:
        """True after a cancellation or time-out. A thread cannot be stopped, so it should look."""
        return self._abandoned.is_set()

    def report_progress(
        self, message: str | None = None, *, done: float | None = None, total: float | None = None
    ) -> None:
        """Say how far the work is. Returns at once, in sync and async tools alike."""
        if message and self.access_token:  # Before the cut, which could leave half a token.
            message = message.replace(self.access_token, "[redacted]")
        message = message and message[:MAX_PROGRESS_CHARACTERS]
        checked = jsontext.plain({"message": message, "done": done, "total": total})
        self._on_progress(Progress(**checked))


def context_parameters(annotations: Mapping[str, Any]) -> list[str]:
    """The names that are annotated `ToolContext`, as a class or as postponed text."""
    return [
        name
        for name, annotation in annotations.items()
        if annotation in (ToolContext, ToolContext | None, "ToolContext", "ToolContext | None")
    ]
