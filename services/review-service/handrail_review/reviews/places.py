"""Who may see a review and vote on it: in their own right, or in the place of someone away."""

from handrail_review.person import Person, one_person
from handrail_review.reviews.review import Review


def is_visible_to(review: Review, person: Person) -> bool:
    is_named = not person.principals.isdisjoint(review.audience)
    return person.user_id == review.user_id or is_named or bool(givers_of(review, person))


def givers_of(review: Review, person: Person) -> list[Person]:
    """The reviewers for whom a person stands in, which they do only while the review waits."""
    terms = review.terms
    if not (person.stands_in_for and terms.allow_delegation and review.is_waiting):
        return []
    if one_person(person.user_id) == one_person(review.user_id) and not terms.allow_owner:
        return []
    asked = review.asked_so_far
    return [giver for giver in person.stands_in_for if terms.admit(giver, review.user_id, asked)]


def place_for(review: Review, person: Person, approves: bool) -> Person | None:
    """For whom a person may cast this vote: themselves, or else someone whose deputy they are."""
    if _may_in_own_right(review, person, approves):
        return person
    givers = [g for g in givers_of(review, person) if _may_in_own_right(review, g, approves)]
    others = [vote for vote in review.votes if not vote.was_cast_by(person)]
    free = [giver for giver in givers if not any(vote.is_by(giver) for vote in others)]
    if approves:
        return None if review.approved_earlier(person) else next(iter(free), None)
    return next(iter(free or givers), None)


def may_approve(review: Review, person: Person) -> bool:
    """Whether a person may approve the current stage. Nobody may approve two stages."""
    return place_for(review, person, approves=True) is not None


def may_reject(review: Review, person: Person) -> bool:
    return place_for(review, person, approves=False) is not None


def _may_in_own_right(review: Review, person: Person, approves: bool) -> bool:
    if review.approved_earlier(person):
        return not approves
    asked = review.panel if approves else review.asked_so_far
    return review.terms.admit(person, review.user_id, asked)
