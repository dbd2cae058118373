"""What `Run` and `AsyncRun` share: their arguments, and being the current run."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from handrail import environment
from handrail.errors import HandrailError, InvalidData
from handrail.models import Review
from handrail.models.base import check_queue_name, checked_id
from handrail.runs.attempt import Attempt
from handrail.runs.endings import Paused
from handrail.runs.timeline import HasOutput, Timeline
from handrail.runs.waits import Waits

_current: ContextVar[Attempt | None] = ContextVar("handrail_run", default=None)


def current_attempt() -> Attempt:
    attempt = _current.get()
    if attempt is None or not attempt.is_open:
        raise HandrailError(
            "No run is open. Call the agent inside `with handrail.Run(...)` or "
            "`async with handrail.AsyncRun(...)`, which says whom it works for. In a generator, "
            "loop over `run.iterate(...)` of the agent's stream."
        )
    return attempt


class BaseRun(HasOutput):
    def __init__(
        self,
        agent: str,
        *,
        user_id: str,
        run_id: str | None = None,
        inputs: Any = None,
        version: int = 1,
        groups: Sequence[str] = (),
        pause_after: float | None = None,
        resume_queue: str | None = None,
        on_wait: Callable[[Review], object] | None = None,
        keep_reviews: bool = False,
        turn: str | int | None = None,
    ) -> None:
        """One run of `agent` for `user_id`. Opening the same `run_id` again continues it.

        A wait for a review raises `Paused` after `pause_after` seconds: by default never, or at
        once if decisions go to a `resume_queue`. `groups` are the user's, for tools that ask.
        `on_wait` is told of each review that the run starts to wait for.
        With `keep_reviews`, a run that stops short withdraws nothing. `turn` tells this opening's
        model calls from those of others, for a model that uses its ids again and has no history.
        """
        if run_id is not None:
            checked_id("run_id", run_id)
        if isinstance(groups, str):
            raise InvalidData("groups must be a list of names, not one string")
        if pause_after is not None and not pause_after >= 0:
            raise InvalidData("pause_after must be None, or 0 or more seconds")
        if resume_queue is not None:
            checked_id("resume_queue", resume_queue, check_queue_name)
            pause_after = pause_after or 0
        checked_id("user_id", user_id)
        checked_id("agent", agent)
        settings = environment.read()
        timeline = Timeline(user_id, agent, version, run_id, inputs, "HANDRAIL_KEY" in settings)
        self.id = timeline.run_id
        self._waits = waits = Waits(timeline, on_wait, pause_after, resume_queue)
        self._prepared = Attempt(settings, timeline, waits, list(groups), keep_reviews, turn)

    @property
    def pauses(self) -> Mapping[str, Paused]:
        """The model's calls at which this opening has paused, by their ids in the conversation."""
        return self._prepared.pauses

    @property
    def _attempt(self) -> Attempt:
        if not self._prepared.is_open:
            raise HandrailError("Use a run inside its `with` block")
        return self._prepared

    @contextmanager
    def _as_current(self) -> Iterator[None]:
        self._prepared.opening_thread = threading.get_ident()
        outer = _current.get()
        _current.set(self._prepared)
        try:
            yield
        finally:
            # Not `reset`: a web framework runs each piece of a generator in another context.
            if _current.get() is self._prepared:
                _current.set(outer)
