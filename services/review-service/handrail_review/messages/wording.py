"""What a person is told of a review, by mail or in Slack. None of it is a review's content."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from handrail import models
from handrail_review.deliveries.addresses import Reason
from handrail_review.person import Person
from handrail_review.reviews.places import may_approve
from handrail_review.reviews.review import Review
from handrail_review.reviews.wording import caution, deadline, inert, stage_of

LISTED_IN_A_SUMMARY = 10
_PREFIXES = {"reminder": "Reminder", "escalated": "Escalated"}


class Words(NamedTuple):
    title: str
    lines: list[str]


def call_to_act(review: models.Review, reason: Reason) -> str:
    needed = "Answer needed" if review.kind == "question" else "Review needed"
    return _PREFIXES.get(reason, needed)


def action_of(review: Review | models.Review) -> str:
    by = f", asked by {inert(review.agent, 60)}" if review.agent else ""
    return f"{inert(review.node_id, 60)}{by}"


def particulars(review: models.Review, as_deputy: bool = False) -> list[str]:
    """A line each. Every one starts with a word of ours."""
    facts = {"Agent": review.agent or "not named", "Action": review.node_id, "For": review.user_id}
    if review.status is models.ReviewStatus.WAITING:
        approvals = sum(vote.approved for vote in review.votes)
        more = {
            "Deadline": deadline(review) or "none",
            "Stage": stage_of(review),
            "Approvals": f"{approvals} of {review.quorum}" if review.quorum > 1 else None,
            "Take care": caution(review),
            "Second try": review.revises and "It was sent back; the inbox shows what changed",
            "Why you": "You stand in for someone who is away" if as_deputy else None,
        }
        facts |= {name: value for name, value in more.items() if value}
    return [f"{name}: {inert(value)}" for name, value in facts.items()]


def is_asked_as_deputy(review: Review, person: Person) -> bool:
    return may_approve(review, person) and not may_approve(
        review, replace(person, stands_in_for=())
    )


def summary(reviews: Sequence[Review], may_be_more: bool) -> Words:
    count = f"At least {len(reviews)}" if may_be_more else len(reviews)
    title = (
        f"{count} review waits for you" if len(reviews) == 1 else f"{count} reviews wait for you"
    )
    lines = [f"- {action_of(review)}" for review in reviews[:LISTED_IN_A_SUMMARY]]
    if rest := len(reviews) - len(lines):
        lines.append(f"and {'at least ' if may_be_more else ''}{rest} more")
    return Words(title, lines)
