"""What can be said about a review, and what is written down when it is."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from handrail.models import ActionItem, AuditEvent, OutcomeStatus, Resolution
from handrail.models.reviews import Canceller, Via
from handrail_review.person import Person, one_person
from handrail_review.policies.policies import Policies
from handrail_review.policies.totals import Tally


@dataclass(frozen=True, slots=True)
class Findings:
    """All about an edit that it takes I/O to find out."""

    schema_problem: str | None = None
    tool_problem: str | None = None
    facts: dict[str, Any] | None = None
    tally: Tally = field(default_factory=Tally)


@dataclass(frozen=True, slots=True)
class Ballot:
    """A person's answer."""

    voter: Person
    item: ActionItem
    policies: Policies
    """Today's, which an edit is held against."""
    findings: Findings | None = None
    via: Via | None = None


@dataclass(frozen=True, slots=True)
class Ruling:
    """An answer that needs no votes: a policy's, a grant's, the clock's, or a withdrawal."""

    resolution: Resolution
    approved: bool
    actor: str
    message: str | None = None
    cancelled_by: Canceller | None = None


def withdrawal(by: Canceller, actor: str, reason: str | None = None) -> Ruling:
    return Ruling(Resolution.CANCELLED, False, actor, reason or "Execution was stopped by user", by)


class CastVote(BaseModel, frozen=True):
    user_id: str
    approved: bool
    message: str | None
    digest: str
    voted_at: datetime
    name: str | None = None
    """For showing only."""
    on_behalf_of: str | None = None
    on_behalf_of_name: str | None = None
    via: Via | None = None

    def is_by(self, person: Person) -> bool:
        """A deputy's vote is their own one, and their giver's too."""
        is_for_them = one_person(self.on_behalf_of or "") == one_person(person.user_id)
        return is_for_them or self.was_cast_by(person)

    def was_cast_by(self, person: Person) -> bool:
        return one_person(self.user_id) == one_person(person.user_id)


class MadeEdit(BaseModel, frozen=True):
    """An edit. It is kept apart from its maker's vote, which may be voided or never count."""

    user_id: str
    name: str | None
    message: str | None
    fields: tuple[str, ...]
    edited_at: datetime


class ReportedOutcome(BaseModel, frozen=True):
    status: OutcomeStatus
    message: str | None
    reported_at: datetime


@dataclass(frozen=True, slots=True)
class Entry:
    """A line for the audit log."""

    event: AuditEvent
    actor: str
    policy: str | None
    digest: str
    details: dict[str, Any] = field(default_factory=dict)
