"""What has happened to a review since it was read: its audit records and its messages."""

from dataclasses import dataclass

from handrail.models import AuditEvent, ResumeMessage
from handrail_review.audit.records import NewRecord, record
from handrail_review.deliveries.addresses import News
from handrail_review.reviews.announcer import Announcer
from handrail_review.reviews.review import Review
from handrail_service.outbox.messages import Outgoing

# Of several entries, the one that comes first here is the news.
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

    def resumes(self, waiting: int) -> list[Outgoing]:
        """What wakes the agent. Only the transaction can count what is `waiting` in the run."""
        review = self.review
        if review.resume_queue is None:
            return []
        about = {n: getattr(review, n) for n in ResumeMessage.model_fields if n != "waiting"}
        return [Outgoing.resume(review.resume_queue, ResumeMessage(**about, waiting=waiting))]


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
    return Change(review, news, records, announcer.announce(review, news) if news else [])
