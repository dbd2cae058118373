"""For whom a review waits, and what waits for a person."""

from collections.abc import Collection

from handrail.models.people import Reach
from handrail_review.deliveries.addresses import Address
from handrail_review.messages import wording
from handrail_review.messages.notice import Roster, must_act, principals_asked
from handrail_review.messages.storage import asked
from handrail_review.person import Person
from handrail_review.policies.policies import InForce
from handrail_review.reviews import refusals
from handrail_service.storage.database import Queries

COUNTED_IN_A_SUMMARY = 50


async def reach_of(
    queries: Queries, in_force: InForce, review_id: str, offered: Collection[Address]
) -> Reach:
    if not (found := await asked.outlines(queries, [review_id])):
        raise refusals.not_found([review_id])
    known = Roster(await asked.named_by(queries, in_force, principals_asked(found[0])))
    needed = known.who_must_act_on(found[0])
    reachable = sum(each.address_among(offered) is not None for each in needed)
    return Reach(known=len(needed), reachable=reachable, has_channels=bool(offered))


async def summary_for(queries: Queries, person: Person) -> wording.Words | None:
    """None if nothing waits for them any more."""
    found = await asked.waiting_for(queries, person, COUNTED_IN_A_SUMMARY)
    theirs = [review for review in found if must_act(review, person)]
    return wording.summary(theirs, len(found) >= COUNTED_IN_A_SUMMARY) if theirs else None
