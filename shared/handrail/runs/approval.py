"""An approval that this attempt alone may act on, and reporting what came of it."""

import logging
from typing import Any, Literal

import anyio

from handrail.errors import HandrailError
from handrail.models import ExecutionStatus, OutcomeReport, OutcomeStatus, Review
from handrail.review import ReviewClient
from handrail.runs.endings import AlreadyUsed
from handrail.runs.timeline import Step, Timeline

log = logging.getLogger("handrail")

Ending = Literal["succeeded", "failed", "cancelled", "unknown"]
_SHOWN_AS = {"succeeded": ExecutionStatus.COMPLETED, "failed": ExecutionStatus.FAILED}


class AsyncApproval:
    """`async with` it gives the approved data, and reports how the block ended."""

    def __init__(
        self, review: Review, reviews: ReviewClient, timeline: Timeline, cleanup_seconds: float
    ) -> None:
        self.review = review
        self.data: Any = review.payload
        self._reviews = reviews
        self._timeline = timeline
        self._cleanup_seconds = cleanup_seconds
        self._step = Step(review.node_exec_id, review.node_id, review.payload)
        self._entered = self._reported = False

    async def __aenter__(self) -> Any:
        if self._entered or self._reported:
            raise AlreadyUsed("An approval covers one action", self.review)
        self._entered = True
        await self._send(OutcomeStatus.DISPATCHED)
        return self.data

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._reported:
            return
        try:
            if error is None:
                await self.report("succeeded")
            else:
                # An action that was cut off may still have taken effect.
                cut_off = isinstance(error, TimeoutError | ConnectionError) or not isinstance(
                    error, Exception
                )
                with anyio.fail_after(self._cleanup_seconds, shield=True):
                    await self.report("unknown" if cut_off else "failed", type(error).__name__)
        except (HandrailError, TimeoutError) as failure:
            # Raising would make an action that succeeded look like one to try again.
            log.error("The outcome of review %s was not recorded: %r", self._step.id, failure)

    async def report(self, status: Ending, message: str | None = None) -> None:
        """Record the outcome in your own words, for the reviewer and the audit log."""
        outcome = OutcomeStatus(status)
        self._reported = True
        self._step.output = message or outcome
        await self._show(_SHOWN_AS.get(status, ExecutionStatus.TERMINATED))
        await self._send(outcome, message)

    async def _show(self, status: ExecutionStatus) -> None:
        await self._timeline.show_step(self._step, status)

    async def _send(self, status: OutcomeStatus, message: str | None = None) -> None:
        report = OutcomeReport(status=status, message=message, digest=self.review.digest)
        self.review = await self._reviews.report_outcome(self.review.node_exec_id, report)
