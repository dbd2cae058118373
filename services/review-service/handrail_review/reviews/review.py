"""A review, and what becomes of it.

`places` says who may vote, `voting` counts ballots, and `counting` adds it to totals.
"""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import accumulate
from typing import Any

from handrail import jsontext
from handrail.errors import stopped
from handrail.hook.clients import CLIENTS
from handrail.models import AuditEvent, Grant, Resolution, ReviewStatus, Stop
from handrail.models import OutcomeStatus as Reported
from handrail.models.reviews import Canceller, ConnectedAccount, Mark
from handrail_review.audit.records import SERVICE, SYSTEM, user
from handrail_review.person import Person, one_person
from handrail_review.policies.condition import Subject
from handrail_review.policies.policies import Policies, Verdict
from handrail_review.policies.spans import Span
from handrail_review.policies.terms import OWNER_DECIDES, Stage, Terms
from handrail_review.policies.totals import Amount, TotalValues, from_json
from handrail_review.reviews.ballots import (
    CastVote,
    Entry,
    MadeEdit,
    ReportedOutcome,
    Ruling,
    withdrawal,
)
from handrail_service.identity.agents import TOOL_RUNNER_QUEUE

REPORT_DUE_WITHIN = timedelta(minutes=15)

# Read dozens of times a request, and an enum's members are slow to look up.
_WAITING = ReviewStatus.WAITING
_ENDINGS = {Resolution.EXPIRED: AuditEvent.EXPIRED, Resolution.CANCELLED: AuditEvent.CANCELLED}

Judge = Callable[[TotalValues], Verdict]


@dataclass(slots=True, kw_only=True)
class Review:
    """A stored review, and what has happened to it since it was read."""

    now: datetime
    """The database's time when it was read, which is the time of every change."""
    version: int = 0
    """0 until it is stored. A change is saved only over the version that it was decided on."""
    node_exec_id: str
    node_id: str
    user_id: str
    graph_exec_id: str
    graph_id: str
    graph_version: int
    agent: str | None
    instructions: str
    editable: bool
    edit_schema: dict[str, Any] | None
    context: Any
    resume_queue: str | None
    kind: str = "approval"
    opening: str | None = None
    grant_id: str | None = None
    """The standing approval that approved it as it was requested."""
    needs_person: bool = False
    repeat_of: str | None = None
    tool_fingerprint: str | None = None
    may_have_run: bool = False
    revises: str | None = None
    connection: ConnectedAccount | None = None
    marks: tuple[Mark, ...] = ()
    """Those of its run when it was requested. What the run reads later cannot have shaped it."""
    tool_changed_at: datetime | None = None
    has_facts: bool = False
    """Whether its tool or its requester looks up facts, even if that failed."""
    facts: dict[str, Any] | None = None
    amounts: tuple[Amount, ...] = ()
    """What it adds to totals."""
    totals: dict[str, Any] | None = None
    original_payload: Any
    original_digest: str
    edited_payload: Any = None
    edited_by: str | None = None
    edits: tuple[MadeEdit, ...] = ()
    digest: str
    terms: Terms = OWNER_DECIDES
    audience: list[str] = field(default_factory=list)
    """Every user and group that has been asked to decide it. They may always read it."""
    messengers: list[str] | None = None
    """The names of the addresses that were last told of it, which outlast its policy's name."""
    votes: list[CastVote] = field(default_factory=list)
    status: ReviewStatus = ReviewStatus.WAITING
    resolution: Resolution | None = None
    review_message: str | None = None
    revise: bool = False
    cancelled_by: Canceller | None = None
    outcome: ReportedOutcome | None = None
    awaits_report: bool = False
    """Whether its agent has begun to act, and has yet to say how that ended."""
    settled_by: str | None = None
    late_report: ReportedOutcome | None = None
    processed: bool = False
    claim: str | None = None
    watched: bool = False
    """Whether a request has waited on it. Only then is NOTIFY sent, which makes commits queue."""
    escalated: bool = False
    escalate_at: datetime | None = None
    expires_at: datetime | None = None
    created_at: datetime
    updated_at: datetime
    reviewed_at: datetime | None = None
    erased_by: str | None = None
    """The erasure that removed all that people and programs had written in it."""
    erased_edit: bool | None = None
    """Whether it had been edited, which its digests no longer tell."""

    stop: Stop | None = None
    """One that covered it when it was read."""
    waiting_in_run: int | None = None
    """How many reviews waited in its run, if it was read alone."""
    held: tuple[Amount, ...] = ()
    """The amounts that its accounts have as waiting."""
    judge: Judge | None = field(default=None, compare=False)
    """Set while a verdict rests on totals that were read without a lock."""
    spans: Mapping[str, Span] = field(default_factory=dict, compare=False)
    """The spans of those totals, kept since a reload may replace the file before it is saved."""
    giving_back: tuple[Amount, ...] = ()
    counting_again: tuple[Amount, ...] = ()
    is_changed: bool = False
    entries: list[Entry] = field(default_factory=list)
    grants_made: list[Grant] = field(default_factory=list)
    giver_groups: list[str] = field(default_factory=list)
    """The groups that let the giver of those grants decide; none if they need no group."""

    @property
    def is_waiting(self) -> bool:
        return self.status is _WAITING

    @property
    def is_erased(self) -> bool:
        return self.erased_by is not None

    @property
    def payload(self) -> Any:
        return self.original_payload if self.edited_by is None else self.edited_payload

    @property
    def is_question(self) -> bool:
        return self.kind == "question"

    @property
    def was_edited(self) -> bool:
        """An answer counts, even one that repeats its question."""
        is_answered = self.is_question and self.edited_by is not None
        return is_answered or bool(self.erased_edit) or self.digest != self.original_digest

    @property
    def approvals(self) -> int:
        return len({one_person(vote.user_id) for vote in self.votes if vote.approved})

    @property
    def stage(self) -> int:
        """From 1. Approvals fill the stages in order."""
        if not self.terms.stages:
            return 1
        filled = accumulate(stage.quorum for stage in self.terms.stages[:-1])
        return 1 + bisect_right(list(filled), self.approvals)

    @property
    def panel(self) -> tuple[str, ...]:
        """The users and groups that are asked to decide it now."""
        step = self._step
        return step.reviewers + (step.escalate_to if self.escalated else ())

    @property
    def asked_so_far(self) -> tuple[str, ...]:
        """The panel, and those of the stages that it has passed, with any whom escalation added."""
        passed = self.terms.stages[: self.stage - 1]
        named = (name for stage in passed for name in (*stage.reviewers, *stage.escalate_to))
        return (*(name for name in named if name in self.audience), *self.panel)

    @property
    def earlier_approvals(self) -> int:
        """How many it took to pass the stages before this one."""
        return sum(stage.quorum for stage in self.terms.stages[: self.stage - 1])

    @property
    def due_at(self) -> datetime | None:
        times = filter(None, (self.expires_at, self.escalate_at))
        return min(times, default=None) if self.is_waiting else None

    @property
    def is_a_tools(self) -> bool:
        """Whether the tool runner requested it. No key can name the runner's queue."""
        return self.resume_queue == TOOL_RUNNER_QUEUE

    @property
    def is_a_hooks(self) -> bool:
        """Whether `handrail-hook` requested it, which it does only with a personal key."""
        is_named_so = self.graph_id in CLIENTS and self.node_id.startswith(f"{self.graph_id}.")
        return is_named_so and "/" in (self.agent or "")

    @property
    def is_an_own_action(self) -> bool:
        """Whether its requester acts on it, and so can say how that ended."""
        return not (self.is_a_tools or self.is_a_hooks or self.is_question)

    @property
    def lacks_facts(self) -> bool:
        return self.has_facts and self.facts is None

    @property
    def is_for_people_only(self) -> bool:
        """Whether no grant or `allow` policy may approve it."""
        return self.is_question or self.needs_person or bool(self.repeat_of) or self.may_have_run

    @property
    def outcome_unknown(self) -> bool:
        is_overdue = self.awaits_report and self.updated_at + REPORT_DUE_WITHIN <= self.now
        return is_overdue or (self.outcome is not None and self.outcome.status is Reported.UNKNOWN)

    @property
    def lacks_marks(self) -> bool:
        """Whether its run's marks could not be read, so that every mark counts as set."""
        return any(mark.node_id is None for mark in self.marks)

    @property
    def makes_a_total_unknown(self) -> bool:
        return any(each.makes_unknown for each in self.amounts)

    @property
    def has_new_edit(self) -> bool:
        return self.has_recorded(AuditEvent.EDITED)

    @property
    def evidence(self) -> dict[str, Any]:
        """What it was judged by beside its payload, for the audit log."""
        marks = [mark.model_dump(mode="json") for mark in self.marks]
        known = {"facts": self.facts, "totals": self.totals, "marks": marks}
        return {name: value for name, value in known.items() if value}

    def subject(self) -> Subject:
        """The request as it was last judged. A question's answer is never judged."""
        data = self.original_payload if self.is_question else self.payload
        return self.subject_with(data, self.facts).with_totals(from_json(self.totals))

    def subject_with(self, data: Any, facts: dict[str, Any] | None) -> Subject:
        schema = None if self.is_question else self.edit_schema
        about = self.user_id, self.graph_id, self.node_id, schema, self.agent or "", facts
        return Subject(data, *about, marks=frozenset(mark.name for mark in self.marks))

    def rule_in(self, policies: Policies) -> Callable[[Subject], Verdict]:
        """How a file judges a request of this kind."""
        if self.is_question:
            return policies.judge_question
        return policies.judge_for_a_person if self.is_for_people_only else policies.judge

    def has_voted(self, person: Person) -> bool:
        return any(vote.is_by(person) for vote in self.votes)

    def approved_earlier(self, person: Person) -> bool:
        return any(vote.is_by(person) for vote in self.votes[: self.earlier_approvals])

    def is_edit(self, data: Any) -> bool:
        is_unanswered = self.is_question and self.edited_by is None
        return data is not None and (is_unanswered or not jsontext.same(data, self.payload))

    def place_under(self, terms: Terms) -> None:
        """Take a policy's terms, with no votes yet. A deadline only ever comes closer."""
        self.terms = terms
        self.expire_within(terms.expires_in)
        self.begin_stage()

    def begin_stage(self) -> None:
        self.escalated = False
        self.escalate_at = self._after(self._step.escalate_after)
        self.invite(self._step.reviewers)

    def invite(self, principals: tuple[str, ...]) -> None:
        self.audience = list(dict.fromkeys((*self.audience, *principals)))

    def expire_within(self, seconds: float | None) -> None:
        self.expires_at = min(filter(None, (self.expires_at, self._after(seconds))), default=None)

    def catch_up(self) -> None:
        """Do what the clock, or a stop, has made due."""
        if self.is_waiting and self.expires_at and self.expires_at <= self.now:
            self.end(Ruling(Resolution.EXPIRED, approved=False, actor=SYSTEM))
        if stop := self.stop:
            self.end(withdrawal("stop", user(str(stop.created_by)), stop.reason))
        if self.is_waiting and self._is_due_to_escalate:
            self.escalated, self.escalate_at = True, None
            self.invite(self._step.escalate_to)
            self.record(AuditEvent.ESCALATED, SYSTEM, reviewers=self._step.escalate_to)

    def end(self, ruling: Ruling) -> None:
        """The only way in which a status changes."""
        if not self.is_waiting:
            return
        self.status = ReviewStatus.APPROVED if ruling.approved else ReviewStatus.REJECTED
        self.resolution = ruling.resolution
        self.review_message, self.cancelled_by = ruling.message, ruling.cancelled_by
        self.reviewed_at = self.now
        event = _ENDINGS.get(ruling.resolution, AuditEvent.DECIDED)
        details: dict[str, Any] = {
            "status": self.status,
            "resolution": self.resolution,
            "message": ruling.message,
        }
        if self.revise:
            details["revise"] = True
        self.record(event, ruling.actor, **details)

    def watch(self) -> None:
        if self.is_waiting and not self.watched:
            self.watched = self.is_changed = True

    def read(self, claim: str | None, will_report: bool = False) -> None:
        """Note that the requester has asked for the decision."""
        if self.is_waiting:
            return
        if self.stop and self.status is ReviewStatus.APPROVED and self.claim is None:
            raise stopped(self.stop.reason)
        if not self.processed:
            self.processed = self.is_changed = True
            self.updated_at = self.now
        if claim is not None and self.claim is None:
            self.claim = claim
            if will_report and self.status is ReviewStatus.APPROVED and self.outcome is None:
                self.awaits_report = self.is_an_own_action
            self.record(AuditEvent.CLAIMED, SERVICE, claim=claim)

    def record(self, event: AuditEvent, actor: str, /, **details: Any) -> None:
        self.entries.append(Entry(event, actor, self.terms.policy, self.digest, details))
        self.updated_at = self.now
        self.is_changed = True

    def has_recorded(self, *events: AuditEvent) -> bool:
        """Whether any of these has happened since it was read."""
        return any(entry.event in events for entry in self.entries)

    def mark_saved(self) -> None:
        self.version += 1
        self.held, self.judge = self.amounts if self.is_waiting else (), None
        self.is_changed, self.entries, self.grants_made = False, [], []
        self.giving_back = self.counting_again = ()

    @property
    def _step(self) -> Stage:
        return self.terms.steps[self.stage - 1]

    @property
    def _is_due_to_escalate(self) -> bool:
        return self.escalate_at is not None and self.escalate_at <= self.now

    def _after(self, seconds: float | None) -> datetime | None:
        return None if seconds is None else self.now + timedelta(seconds=seconds)
