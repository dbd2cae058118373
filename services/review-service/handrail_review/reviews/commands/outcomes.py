"""Recording what came of an approved action, as its agent reports it or an admin finds it."""

from handrail.models import OutcomeReport, Settlement
from handrail_review.person import person
from handrail_review.reviews import outcomes, refusals
from handrail_review.reviews.giving_back import square_totals
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage.store import ReviewStore
from handrail_service.identity.callers import Caller
from handrail_service.storage.writer import again_on_conflict


@again_on_conflict
async def report(
    store: ReviewStore, caller: Caller, review_id: str, outcome: OutcomeReport
) -> Review:
    (review,) = await store.load_for(caller, [review_id])
    if caller.key and review.is_a_tools:
        raise refusals.only_the_tool_runners(review_id)
    outcomes.take_report(review, outcome)
    square_totals(review, store.in_force.policies, outcome.never_dispatched)
    await store.save(review)
    return review


@again_on_conflict
async def settle(store: ReviewStore, caller: Caller, review_id: str, finding: Settlement) -> Review:
    (review,) = await store.load_for(caller, [review_id])
    outcomes.settle(review, finding, person(caller).user_id)
    square_totals(review, store.in_force.policies)
    await store.save(review)
    return review
