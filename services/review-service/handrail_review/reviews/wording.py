"""What a message to people says. Whatever a requester or a voter wrote is made inert first."""

import json
import re
from datetime import UTC
from urllib.parse import quote

from handrail.models import Resolution, Review, ReviewStatus

_FIELD_LENGTH = 200
# Chat services read these as mentions, links or markup. Their full-width twins read the same to
# a person, and mean nothing to a parser.
_MARKUP = {ord(char): ord(char) + 0xFEE0 for char in "@<>&#[]`*~|"}
# The last starts an encoded word, which in a mail's subject could stand for any text.
_LINK = re.compile(r":(?=//)|(?<=www)\.|=(?=\?)", re.IGNORECASE)


def link_to(public_url: str, review_id: str) -> str:
    return f"{public_url.rstrip('/')}/reviews/{quote(review_id, safe='')}"


def compose(change: str, review: Review, link: str, excerpt_length: int) -> dict[str, str]:
    approvals = sum(vote.approved for vote in review.votes)
    voters = ", ".join(vote.user_id or "" for vote in review.votes)
    facts = {
        "Take care": caution(review),
        "Agent": review.agent,
        "For": review.user_id,
        "Policy": review.policy,
        "Approvals": f"{approvals} of {review.quorum}",
        "Stage": stage_of(review),
        "Voters": voters,
        "Message": review.review_message,
    }
    if review.status is ReviewStatus.WAITING:
        facts["Expires"] = deadline(review)
    # The link comes first, since services cut long messages at the end.
    lines = [link, *(f"{name}: {inert(value)}" for name, value in facts.items() if value)]
    if excerpt_length:
        payload = json.dumps(review.payload, ensure_ascii=False)
        lines.append(f"Payload: {inert(payload, excerpt_length)}")
    title = f"{headline(change, review)}: {inert(review.node_id)}"
    return {"title": title, "text": "\n".join(lines)}


def stage_of(review: Review) -> str | None:
    return f"{review.stage} of {len(review.stages)}" if len(review.stages) > 1 else None


def deadline(review: Review) -> str | None:
    at = review.expires_at
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if at else None


def caution(review: Review) -> str | None:
    if review.may_have_run:
        return "The database was restored, so this may have run already"
    return "An equal call has just run, so this may be a retry" if review.repeat_of else None


def inert(text: str, length: int = _FIELD_LENGTH) -> str:
    """One line of visible characters, with no mention, link or markup, that says if it is cut."""
    shown = "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text[:length])
    shown = _LINK.sub(lambda found: chr(ord(found[0]) + 0xFEE0), shown.translate(_MARKUP))
    rest = len(text) - length
    return f"{shown}… ({rest:,} more characters)" if rest > 0 else shown


def headline(change: str, review: Review) -> str:
    earlier = sum(stage.quorum for stage in review.stages[: review.stage - 1])
    if change == "voted" and len(review.stages) > 1 and earlier == len(review.votes):
        return "Review needed"  # A vote has begun the next stage, or an edit the first again.
    if change == "requested" and review.kind == "question":
        return "Answer needed"
    if change != "decided":
        return {"voted": "New vote", "escalated": "Escalated"}.get(change, "Review needed")
    if review.resolution in (Resolution.EXPIRED, Resolution.CANCELLED):
        return review.resolution.capitalize()
    if review.revise:
        return "Sent back"
    is_answered = review.kind == "question" and review.status is ReviewStatus.APPROVED
    return "Answered" if is_answered else review.status.capitalize()
