"""What has happened to a review since it was read: its audit records and its messages."""

from dataclasses import dataclass
from datetime import datetime

from handrail.models import AuditEvent, Resolution, ResumeMessage, ReviewStatus
from handrail_review.audit.records import NewRecord, record
from handrail_review.deliveries.addresses import News
from handrail_review.reviews.announcer import Announcer
from handrail_review.reviews.review import Review
from handrail_service.outbox.messages import Outgoing

# If a change records several events, the first in this table is the one that is announced.
_NEWS: dict[AuditEvent, News] = {
    AuditEvent.DECIDED: "decided",
    AuditEvent.EXPIRED: "decided",
    AuditEvent.CANCELLED: "decided",
    AuditEvent.REQUESTED: "requested",
    AuditEvent.ESCALATED: "escalated",
    AuditEvent.MOVED: "moved",
    AuditEvent.EDITED: "voted",
    AuditEvent.VOTED: "voted",
    AuditEvent.TOOL_CHANGED: "tool_changed",
    AuditEvent.TOOL_RESTORED: "tool_changed",
    AuditEvent.OUTCOME: "outcome",
    AuditEvent.SETTLED: "outcome",
    AuditEvent.LATE_REPORT: "outcome",
    AuditEvent.RECOUNTED: "recounted",
}


@dataclass(frozen=True, slots=True)
class Change:
    """All of it is stored in one transaction, or none of it is."""

    review: Review
    news: News | None
    records: list[NewRecord]
    messages: list[Outgoing]

    @property
    def starts_wait(self) -> bool:
        return self.news == "requested"

    @property
    def ends_wait(self) -> bool:
        return self.news == "decided" and self.review.version > 0

    @property
    def yields_to_stops(self) -> bool:
        """Whether a stop that commits first must make it fail: it is a request, or a claim."""
        review = self.review
        is_new = review.version == 0 and review.resolution is not Resolution.CANCELLED
        return is_new or self._is_approved_and(AuditEvent.CLAIMED)

    @property
    def lets_its_requester_act(self) -> bool:
        """Whether it approves the review, or hands out its approval."""
        return self._is_approved_and(AuditEvent.DECIDED, AuditEvent.CLAIMED)

    @property
    def valid_until(self) -> datetime | None:
        """A vote that reaches the database after the deadline does not count."""
        is_a_vote = self.review.has_recorded(AuditEvent.VOTED, AuditEvent.EDITED)
        return self.review.expires_at if is_a_vote else None

    def _is_approved_and(self, *events: AuditEvent) -> bool:
        return self.review.status is ReviewStatus.APPROVED and self.review.has_recorded(*events)


def gains_approval(review: Review) -> bool:
    """Whether it has been approved since it was read, or has gained a vote to."""
    said = [entry.details for entry in review.entries]
    return any(s.get("approved") or s.get("status") is ReviewStatus.APPROVED for s in said)


def change_of(review: Review, announcer: Announcer) -> Change:
    events = {entry.event for entry in review.entries}
    news = next((news for event, news in _NEWS.items() if event in events), None)
    records = [
        record(
            entry.event,
            node_exec_id=review.node_exec_id,
            agent=review.agent,
            actor=entry.actor,
            at=review.now,
            policy=entry.policy,
            digest=entry.digest,
            details=entry.details,
            erased=review.is_erased,
        )
        for entry in review.entries
    ]
    change = Change(review, news, records, announcer.announce(review, news) if news else [])
    if change.ends_wait and review.resume_queue is not None:
        about = {n: getattr(review, n) for n in ResumeMessage.model_fields if n != "waiting"}
        wake = ResumeMessage(**about, waiting=0)  # Saving the change fills in the count.
        change.messages.append(Outgoing.resume(review.resume_queue, wake))
    return change
