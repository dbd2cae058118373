"""Withdrawing reviews that wait."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from handrail.models import CancelRequest
from handrail_review.audit.records import SERVICE, user
from handrail_review.person import person
from handrail_review.reviews import refusals
from handrail_review.reviews.ballots import withdrawal
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage import lists
from handrail_review.reviews.storage.reviews import waiting_under_new_stops, writers
from handrail_review.reviews.storage.store import ReviewStore
from handrail_review.reviews.views import may_read
from handrail_service.identity.agents import check_scope
from handrail_service.identity.callers import Caller, Kind
from handrail_service.storage.writer import Conflict, again_on_conflict

WITHDRAWN_AT_ONCE = 200
_SECONDS_BETWEEN_LOOKS = 0.005
_TOOL_CHANGED = "Withdrawn, as its tool has changed"


async def enforce_new_stop(store: ReviewStore) -> None:
    """A claim that saw no stop may commit after it, so whoever stops first waits for those."""
    earlier = await writers(store.database)
    while earlier:
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        earlier &= await writers(store.database)
    await withdraw_stopped(store)


async def withdraw_stopped(store: ReviewStore) -> None:
    """Loading a review withdraws it, if a stop covers it."""
    while ids := await waiting_under_new_stops(store.database, WITHDRAWN_AT_ONCE):
        with suppress(Conflict):
            await store.load(ids)


async def cancel_review(store: ReviewStore, caller: Caller, review_id: str) -> Review:
    (review,), _ = await _cancel(store, caller, [review_id])
    return review


async def cancel_run(
    store: ReviewStore, caller: Caller, owner: str, run: str, terms: CancelRequest
) -> list[str]:
    """The ids of the reviews that this call ended, which may be too many to hold at once."""
    if caller.key:
        check_scope(caller.key, owner)
    cancelled = []
    listed = set(terms.node_exec_ids or ())

    def is_meant(review: Review) -> bool:
        if terms.opening is not None and review.opening == terms.opening:
            return True
        is_whole_run = terms.opening is None and terms.node_exec_ids is None
        return is_whole_run or review.node_exec_id in listed

    # Not through the searches' share of the pool, since stopping a run is a decision.
    async for page in lists.waiting_in_run(store.database, owner, run):
        if ids := [r.node_exec_id for r in page.items if may_read(r, caller) and is_meant(r)]:
            _, ended = await _cancel(store, caller, ids, terms.reason)
            cancelled += [review.node_exec_id for review in ended]
    return cancelled


@again_on_conflict
async def _cancel(
    store: ReviewStore, caller: Caller, ids: Sequence[str], reason: str | None = None
) -> tuple[list[Review], list[Review]]:
    """The reviews, and those of them that this call ended."""
    reviews = await store.load_for(caller, ids)
    is_program = caller.kind in Kind.PROGRAM
    actor = SERVICE if is_program else user(person(caller).user_id)
    ended = [review for review in reviews if review.is_waiting]
    for review in reviews:
        if not is_program and caller.user_id != review.user_id:
            raise refusals.not_yours(review.node_exec_id, "cancel; only its owner may")
        why = reason or (_TOOL_CHANGED if is_program and review.tool_changed_at else None)
        review.end(withdrawal("requester" if is_program else "owner", actor, why))
    await store.save(*reviews)
    return reviews, ended
