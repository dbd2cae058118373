"""Cancelling a stored call."""

import asyncio
from contextlib import suppress

from handrail.errors import ApiError, Unavailable
from handrail.models import OperationStatus as Status
from handrail_service.identity.callers import Caller
from handrail_service.storage.writer import again_on_conflict
from handrail_tools.calls.commands.read import get
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.review_link import ReviewLink
from handrail_tools.reviews.commands.withdraw import withdraw_review
from handrail_tools.running.commands.leases import Leases

SECONDS_TO_WITHDRAW_AT_ONCE = 2.0


@again_on_conflict
async def cancel(
    store: OperationStore,
    reviews: ReviewLink,
    leases: Leases,
    caller: Caller,
    operation_id: str,
    unless_started: bool = False,
) -> Operation:
    """One that has ended is returned as it is, unless its runner might yet queue it again."""
    operation = await get(store, caller, operation_id)
    if caller.is_user and caller.user_id != operation.user_id:
        raise ApiError(403, "forbidden", "Only its user or a service may cancel a call")
    has_ended = operation.status.is_final and not operation.has_lapsed
    if has_ended or (unless_started and operation.attempts):
        return operation
    is_unsent = await leases.hold_back(operation.claim)
    cancelled = operation.cancel_unsent() if is_unsent else operation.cancel()
    await store.save(cancelled, stops_a_run=operation.status is Status.RUNNING)
    if operation.status is Status.AWAITING_REVIEW:
        # The outbox withdraws the review in any case. This has it gone before we answer.
        with suppress(ApiError, Unavailable, TimeoutError):
            async with asyncio.timeout(SECONDS_TO_WITHDRAW_AT_ONCE):
                await withdraw_review(store, reviews, operation.id)
    return cancelled
