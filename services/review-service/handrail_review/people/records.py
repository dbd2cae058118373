"""The audit records of people and their deputies."""

from datetime import datetime

from handrail.models import AuditEvent
from handrail.models.people import Delegation
from handrail_review.audit.records import NewRecord, record, user_or_system


def delegation_record(
    event: AuditEvent, delegation: Delegation, by: str | None, at: datetime
) -> NewRecord:
    details = {"delegation_id": delegation.id} | delegation.model_dump(exclude={"id", "created_at"})
    return record(event, actor=user_or_system(by), at=at, details=details)


def person_record(event: AuditEvent, user_id: str, by: str | None, at: datetime) -> NewRecord:
    """No erasure reaches it, so it has the person's id and nothing else of theirs."""
    return record(event, actor=user_or_system(by), at=at, details={"user_id": user_id})
