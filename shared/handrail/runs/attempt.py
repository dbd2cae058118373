"""One attempt at a run, which the wire calls an opening: its connections, and how it ends."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from handrail import environment
from handrail.errors import ConfigurationError, HandrailError
from handrail.models import ExecutionStatus, ReviewStatus
from handrail.runs.asking import Reviews
from handrail.runs.calls import ToolCalls
from handrail.runs.clients import Clients
from handrail.runs.endings import Paused, in_resume_handler, is_final
from handrail.runs.limits import Limits
from handrail.runs.publisher import RunPublisher
from handrail.runs.talk import Talk
from handrail.runs.timeline import HasOutput, Timeline, status_after
from handrail.runs.waits import Waits
from handrail.runs.withdrawal import Withdrawal, has_failed, is_on_purpose, reason_for

log = logging.getLogger("handrail")


class Attempt:
    loop: asyncio.AbstractEventLoop
    opening_thread: int

    def __init__(
        self,
        settings: environment.Values,
        timeline: Timeline,
        waits: Waits,
        groups: list[str],
        keep_reviews: bool,
        turn: str | int | None,
    ) -> None:
        self.timeline = timeline
        self.may_pause = waits.pause_after is not None
        self.turn = turn
        self.new_calls: Counter[str] = Counter()
        """The ids of calls that a model has just asked for, as against those of a saved turn."""
        self.pauses: dict[str, Paused] = {}
        self._keep_reviews = keep_reviews
        self._in_resume_handler = in_resume_handler.get()
        self._settings = settings
        self._limits = limits = Limits.of(settings)
        self._waits = waits
        self._clients = clients = Clients(settings, limits.outage_seconds)
        self.reviews = Reviews(clients, timeline, waits, limits.cleanup_seconds)
        self.tools = ToolCalls(clients, timeline, waits, groups)
        self.talk = Talk(clients, timeline, waits, self.tools)
        self.withdrawal = Withdrawal(clients, timeline, waits, self.tools, limits.cleanup_seconds)

    @property
    def is_open(self) -> bool:
        return self._waits.is_open

    @asynccontextmanager
    async def opened(self, run: HasOutput) -> AsyncIterator[None]:
        if hasattr(self, "loop"):
            raise HandrailError("A run object is opened once. Make another with the same run_id.")
        self.loop = asyncio.get_running_loop()
        seconds = self._limits.outage_seconds
        self.timeline.publisher = RunPublisher(self._settings, seconds)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.timeline.publisher.leave)
            stack.push_async_callback(self._waits.abandon)
            stack.push_async_callback(self._clients.close)
            try:
                await self.timeline.show_run(ExecutionStatus.RUNNING)
                self._waits.is_open = True
                yield
            except BaseException as error:
                self._waits.is_open = False
                await self._report_unused()
                await self._end_early(run, error)
                raise
            self._waits.is_open = False
            await self._report_unused()
            await self._show_end(run, None)

    async def _report_unused(self) -> None:
        if self.reviews.may_have_unused:
            try:
                async with asyncio.timeout(self._limits.cleanup_seconds):
                    await self.reviews.report_unused()
            except (HandrailError, TimeoutError) as failure:
                log.error("Run %r may have an unused approval: %r", self.timeline.run_id, failure)

    async def _end_early(self, run: HasOutput, error: BaseException) -> None:
        """Nothing here may hide `error`, or keep Ctrl-C waiting for long."""
        seconds = self._limits.cleanup_seconds
        if self._withdraws_after(error):
            try:
                async with asyncio.timeout(seconds):
                    await self.withdrawal.of_opening(reason_for(error), is_on_purpose(error))
            except (HandrailError, TimeoutError) as failure:
                log.error("Run %r may still have reviews: %r", self.timeline.run_id, failure)
        try:
            async with asyncio.timeout(seconds):
                await self._show_end(run, error)
        except (HandrailError, TimeoutError) as failure:
            log.error("Run %r could not send its last events: %r", self.timeline.run_id, failure)

    def _withdraws_after(self, error: BaseException) -> bool:
        will_be_retried = self._in_resume_handler and not is_final(error)
        if self._keep_reviews or will_be_retried or not self._waits.has_asked:
            return False
        # A run that may pause is opened again, and its reviewers' votes must still be there.
        return is_on_purpose(error) or (has_failed(error) and not self.may_pause)

    async def _show_end(self, run: HasOutput, error: BaseException | None) -> None:
        status = status_after(error)
        if status is ExecutionStatus.COMPLETED and self._waits.review_ids:
            status = ExecutionStatus.REVIEW
        async with self.timeline.publisher:
            for step in list(self.timeline.open_steps.values()):
                await self.timeline.show_step(step, status, error)
            try:
                if status is not ExecutionStatus.REVIEW and await self._has_waiting_review():
                    status = ExecutionStatus.REVIEW
            finally:
                await self.timeline.show_run(status, run.output, error)

    async def _has_waiting_review(self) -> bool:
        """Only the review service knows what other openings have asked for."""
        timeline, is_known_to_wait = self.timeline, bool(self._waits.review_ids)
        if not is_known_to_wait and (timeline.is_new or self._waits.has_just_heard_of_none):
            return False
        try:
            async with asyncio.timeout(self._limits.cleanup_seconds / 4):
                return await self.withdrawal.has_review(status=ReviewStatus.WAITING.value)
        except ConfigurationError:
            return False  # A run that only shows steps needs no more than the broker.
        except (HandrailError, TimeoutError) as failure:
            log.warning("Run %r may still have reviews: %r", timeline.run_id, failure)
            return is_known_to_wait
