"""Letting a call through on its review's word, and on nothing else."""

import asyncio
from contextlib import suppress

from handrail import tracing
from handrail.errors import ApiError, Unavailable
from handrail.models import OperationStatus as Status
from handrail.models import Resolution, ReviewAnswer, ReviewStatus
from handrail.review import ReviewClient
from handrail_tools.gate.request import is_for_good, review_request
from handrail_tools.operations.record import Record, now
from handrail_tools.operations.store import Store

BATCH = 16
SWEEP_SECONDS = 1.0
SECONDS_TO_OPEN = 5.0
# An old review is read less often, up to this many times the usual interval.
MAX_SLOWDOWN = 10


class Gate:
    def __init__(self, store: Store, reviews: ReviewClient, recheck_interval: float) -> None:
        self._store = store
        self._reviews = reviews
        self._recheck_interval = recheck_interval

    async def open(self, record: Record) -> Record:
        """Ask for a new call's review. If that fails the call is safe, and the sweep asks again."""
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(SECONDS_TO_OPEN):
                return await self._check(record)
        return record

    async def look_at(self, operation_id: str) -> None:
        record = await self._store.get(operation_id)
        if record and record.status is Status.AWAITING_REVIEW:
            await self._check(record)

    async def sweep(self) -> None:
        while True:
            due = await self._store.take_due_for_review(BATCH)
            for failure in await asyncio.gather(*map(self._check, due), return_exceptions=True):
                if isinstance(failure, BaseException):
                    raise failure
            if len(due) < BATCH:
                await asyncio.sleep(SWEEP_SECONDS)

    async def _check(self, record: Record) -> Record:
        with tracing.span("check review", record.trace):
            try:
                decided = _decided(record, await self._reviews.request(review_request(record)))
            except ApiError as refusal:
                if not is_for_good(refusal):
                    raise Unavailable("The review service", f"{refusal.status} {refusal}") from None
                decided = record.fail(refusal.code, f"its review was refused: {refusal}")
            if decided is None:
                age, usual = (now() - record.created_at).total_seconds(), self._recheck_interval
                await self._store.postpone(record, min(max(usual, age / 10), usual * MAX_SLOWDOWN))
                return record
            if await self._store.save(decided):
                return decided
        return await self._store.get(record.id) or record


def _decided(record: Record, answer: ReviewAnswer) -> Record | None:
    review, decision = answer.review, answer.decision
    if decision is None:
        return None
    if review.resolution is Resolution.CANCELLED:
        return record.cancel(decision.message)
    if review.status is not ReviewStatus.APPROVED or not decision.should_proceed:
        output = {"type": "rejected", "message": decision.message, "resolution": review.resolution}
        return record.end(Status.REJECTED, output)
    # An outcome means that it ran before, as when our tables are restored from an older backup.
    if not answer.first_use or review.outcome is not None:
        return record.give_up("its approval has been used already")
    if not isinstance(review.payload, dict):
        return record.fail("invalid_arguments", "the edited arguments are not a JSON object")
    return record.approve(review)
