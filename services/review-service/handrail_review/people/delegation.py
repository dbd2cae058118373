"""What a delegation may be."""

import uuid
from datetime import datetime, timedelta

from handrail.errors import ApiError
from handrail.models.people import Delegation, DelegationRequest
from handrail_review.person import one_person

LONGEST = timedelta(days=30)
# Someone who asks for the longest should not be refused because their clock is ahead.
CLOCK_SLACK = timedelta(minutes=1)
MOST_GIVEN = 10
MOST_HELD = 100


def new_delegation(giver: str, request: DelegationRequest, now: datetime) -> Delegation:
    if one_person(request.to) == one_person(giver):
        raise _invalid("to", "You cannot be your own deputy")
    if request.until <= now:
        raise _invalid("until", "That time has passed")
    if request.until > now + LONGEST + CLOCK_SLACK:
        raise _invalid("until", f"A delegation lasts at most {LONGEST.days} days")
    until = min(request.until, now + LONGEST)
    return Delegation(
        id=str(uuid.uuid4()), user_id=giver, to=request.to, until=until, created_at=now
    )


def check_room(given: int, held: int) -> None:
    if given >= MOST_GIVEN:
        raise ApiError(409, "too_many", f"You have {MOST_GIVEN} deputies; end a delegation first")
    if held >= MOST_HELD:
        raise ApiError(409, "too_many", f"They already stand in for {MOST_HELD} people")


def _invalid(field: str, message: str) -> ApiError:
    problem = {"type": "value_error", "loc": ["body", field], "msg": message}
    return ApiError(422, "invalid_request", [problem])
