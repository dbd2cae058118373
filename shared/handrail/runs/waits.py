"""How a run waits, and for what, so that it can show that and withdraw it."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from handrail.errors import HandrailError
from handrail.models import ExecutionStatus, Review
from handrail.runs import loop
from handrail.runs.timeline import Timeline

# For this long, the service's count of waiting reviews is fresh enough to use without asking again.
_SECONDS_OF_A_COUNT = 0.1

T = TypeVar("T")


class Waits:
    def __init__(
        self,
        timeline: Timeline,
        on_wait: Callable[[Review], object] | None,
        pause_after: float | None,
        resume_queue: str | None,
    ) -> None:
        self.pause_after = pause_after
        """None if the run never pauses."""
        self.resume_queue = resume_queue
        self.call_back: Callable[..., Awaitable[None]] = loop.call
        self.has_asked = False
        self.is_open = False
        self._on_wait = on_wait
        self._timeline = timeline
        self._requests: set[asyncio.Task[Any]] = set()
        self.review_ids: set[str] = set()
        self._heard_of_none_at = -math.inf

    def hear(self, waiting_in_run: int | None) -> None:
        """The service's count, which includes what other openings have asked for."""
        self._heard_of_none_at = time.monotonic() if waiting_in_run == 0 else -math.inf

    @property
    def has_just_heard_of_none(self) -> bool:
        return time.monotonic() - self._heard_of_none_at < _SECONDS_OF_A_COUNT

    async def begin(self, review: Review) -> None:
        if review.node_exec_id in self.review_ids:
            return
        self.review_ids.add(review.node_exec_id)
        if len(self.review_ids) == 1:
            await self._timeline.show_run(ExecutionStatus.REVIEW)
        if self._on_wait:
            await self.call_back(self._on_wait, review)

    async def end(self, review_id: str) -> None:
        last = self.review_ids == {review_id}
        self.review_ids.discard(review_id)
        if last:
            await self._timeline.show_run(ExecutionStatus.RUNNING)

    async def create(self, request: Coroutine[Any, Any, T]) -> T:
        """Make a request that may create a review, and that outlives a cancelled caller.

        Were it dropped, it could still arrive after the withdrawal, and leave a review behind.
        """
        if not self.is_open:
            request.close()
            raise HandrailError("The run ended before this was sent")
        self.has_asked = True
        task = asyncio.create_task(request)
        self._requests.add(task)
        task.add_done_callback(self._requests.discard)
        return await asyncio.shield(task)

    async def settle(self, seconds: float) -> None:
        if self._requests:
            await asyncio.wait(self._requests, timeout=seconds)

    async def abandon(self) -> None:
        for request in self._requests:
            request.cancel()
        await asyncio.gather(*self._requests, return_exceptions=True)
