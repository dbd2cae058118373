"""Who must act on a review, and what a message to them stands for."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from pydantic import BaseModel

from handrail.models.people import Channel
from handrail_review.deliveries.addresses import MAIL, SLACK, Address, Reason
from handrail_review.person import Person
from handrail_review.reviews.announcer import turn_of
from handrail_review.reviews.places import may_approve
from handrail_review.reviews.review import Review


@dataclass(frozen=True, slots=True)
class Recipient:
    person: Person
    channel: Channel
    email: str | None
    slack_channel: str | None
    access: str
    """A digest of their groups and delegations, by which a change to either is noticed."""

    def address_among(self, offered: Collection[Address]) -> Address | None:
        """Someone who chose Slack gets mail while Slack is not set up."""
        if self.channel == "slack" and self.slack_channel and SLACK in offered:
            return SLACK
        return MAIL if self.channel != "none" and self.email and MAIL in offered else None


class Notice(BaseModel, frozen=True):
    """All that is stored of a message. Its words are made only as it is sent."""

    user_id: str
    reason: Reason
    review_id: str = ""
    """Empty for a summary."""
    turn: str = ""

    def still_holds(self, review: Review, person: Person) -> bool:
        return self.turn == turn_of(review) and must_act(review, person)


def must_act(review: Review, person: Person) -> bool:
    return review.is_waiting and may_approve(review, person) and not review.has_voted(person)


def principals_asked(review: Review) -> set[str]:
    """Whoever may decide it now is one of these, or the deputy of one."""
    return {*review.panel, f"user:{review.user_id}"}


def principals_held(person: Person) -> set[str]:
    return person.principals.union(*(giver.principals for giver in person.stands_in_for))


class Roster:
    """Some people, by the names that a policy can give them."""

    def __init__(self, recipients: Iterable[Recipient]) -> None:
        self._named: dict[str, list[Recipient]] = defaultdict(list)
        for each in recipients:
            for principal in principals_held(each.person):
                self._named[principal].append(each)

    def who_must_act_on(self, review: Review) -> list[Recipient]:
        named = (each for name in principals_asked(review) for each in self._named.get(name, ()))
        once = {each.person.user_id: each for each in named}
        return [each for each in once.values() if must_act(review, each.person)]
