"""An approval that this attempt alone may act on, and reporting what came of it."""

import logging
import threading
import time
from typing import Any, Literal

import anyio

from handrail.errors import HandrailError
from handrail.models import ExecutionStatus, OutcomeReport, OutcomeStatus, Review
from handrail.review import ReviewClient
from handrail.runs.endings import AlreadyUsed
from handrail.runs.timeline import Step, Timeline
from handrail.runs.waits import Waits

log = logging.getLogger("handrail")

Ending = Literal["succeeded", "failed", "cancelled", "unknown"]
_SECONDS_FRESH = 5.0
_SHOWN_AS = {"succeeded": ExecutionStatus.COMPLETED, "failed": ExecutionStatus.FAILED}


class AsyncApproval:
    """`async with` it gives the approved data, and reports how the block ended."""

    def __init__(
        self,
        review: Review,
        reviews: ReviewClient,
        timeline: Timeline,
        waits: Waits,
        cleanup_seconds: float,
    ) -> None:
        self.review = review
        self._payload = review.payload
        self._reviews = reviews
        self._timeline = timeline
        self._waits = waits
        self._cleanup_seconds = cleanup_seconds
        self._step = Step(review.node_exec_id, review.node_id, review.payload)
        self._unused = threading.Lock()
        self._reported = self._was_read = self._has_lapsed = False
        self._taken_at = time.monotonic()

    @property
    def is_unused(self) -> bool:
        return not (self._reported or self._unused.locked())

    @property
    def data(self) -> Any:
        self._was_read = True
        return self._payload

    @property
    def is_fresh(self) -> bool:
        return time.monotonic() - self._taken_at < _SECONDS_FRESH

    def enter(self) -> Any:
        """The claim has recorded the dispatch already."""
        if self._has_lapsed:
            raise HandrailError("Use an approval inside its run's `with` block")
        if self._reported or not self._unused.acquire(blocking=False):
            raise AlreadyUsed("An approval covers one action", self.review)
        return self.data

    async def __aenter__(self) -> Any:
        if not (self.is_fresh or self._has_lapsed or self._reported):
            # One that is held for long is listed as unknown, so an admin may have settled it.
            now = await self._reviews.get(self._step.id)
            if now.outcome and now.outcome.status is not OutcomeStatus.DISPATCHED:
                self._reported = True
                raise AlreadyUsed(f"It has been settled as {now.outcome.status} meanwhile", now)
        return self.enter()

    async def lapse(self) -> None:
        """As its run ends. An action that never began must not be left as one that may have."""
        if self._reported or not self._unused.acquire(blocking=False):
            return
        self._has_lapsed = True
        # If its data was read, the program may have acted on it outside the block.
        if not self._was_read:
            log.warning("The approval of %r was taken, and never entered", self._step.name)
            await self.report("cancelled", "The run ended without entering the approval's block")

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._reported:
            return
        if error is None:
            await self.report("succeeded")
            return
        # No kind of exception proves that the action did not take effect before it. Nothing here
        # may hide `error`, or keep Ctrl-C waiting for long.
        with anyio.move_on_after(self._cleanup_seconds, shield=True) as limit:
            await self.report("unknown", type(error).__name__)
        if limit.cancelled_caught:
            self._log_unrecorded("unknown", "the review service did not answer")

    async def report(self, status: Ending, message: str | None = None) -> None:
        """Record the outcome in your own words, for the reviewer and the audit log."""
        outcome = OutcomeStatus(status)
        report = OutcomeReport(status=outcome, message=message, digest=self.review.digest)
        self._step.output = message or outcome
        self._reported = True
        try:
            shown = _SHOWN_AS.get(status, ExecutionStatus.TERMINATED)
            await self._timeline.show_step(self._step, shown)
            self.review = reported = await self._reviews.report_outcome(self._step.id, report)
            self._waits.hear(reported.waiting_in_run)
        except HandrailError as failure:
            # Raising would make an action that succeeded look like one to try again.
            self._log_unrecorded(status, repr(failure))
            return
        if (kept := self.review.outcome) and kept.status is not outcome:
            self._log_unrecorded(status, f"it was already settled as {kept.status}")

    def _log_unrecorded(self, status: Ending, cause: str) -> None:
        log.error(
            "The outcome of review %s was not recorded as %s: %s", self._step.id, status, cause
        )
