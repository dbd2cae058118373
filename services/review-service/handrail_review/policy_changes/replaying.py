"""Judging past requests by a draft, with its totals as they would have been."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Protocol

from handrail.models import Resolution, ReviewStatus, Stage
from handrail.models.base import WireModel
from handrail_review.policies.condition import Subject
from handrail_review.policies.policies import Policies, Verdict
from handrail_review.policies.terms import Terms
from handrail_review.policies.totals import Account, Amount, Tally, as_json
from handrail_service.configuration.tables.policies import Action


class Handling(WireModel):
    action: Action
    policy: str | None
    stages: list[Stage]
    """Who is asked, where the action is `review`."""

    @classmethod
    def of(cls, action: Action, terms: Terms) -> "Handling":
        steps = terms.steps if action == "review" else ()
        stages = [Stage(reviewers=sorted(step.reviewers), quorum=step.quorum) for step in steps]
        return cls(action=action, policy=terms.policy, stages=stages)


class PastRequest(WireModel):
    """What a policy could know of a stored review, and what became of it."""

    node_exec_id: str
    node_id: str
    user_id: str
    graph_id: str
    agent: str | None
    kind: str
    original_payload: Any
    edited_payload: Any
    """Null unless it was edited."""
    edit_schema: dict[str, Any] | None
    facts: dict[str, Any] | None
    is_for_people_only: bool = False
    handling: Handling
    status: ReviewStatus
    created_at: datetime
    reviewed_at: datetime | None


class PastPage(WireModel):
    count: int | None
    """On the first page, how many there are on all of them."""
    items: list[PastRequest]
    next_cursor: str | None


class Difference(WireModel):
    node_exec_id: str
    node_id: str
    created_at: datetime
    status: ReviewStatus
    was: Handling
    would_be: Handling
    totals: dict[str, int | float | str | None]


class Ledger(Protocol):
    """Accounts over time. It is asked about each moment before any later one."""

    def add(self, account: Account, amount: Decimal, at: datetime) -> None: ...

    def sum_at(self, account: Account, at: datetime) -> Decimal: ...


def action_taken(status: ReviewStatus, resolution: Resolution | None) -> Action:
    if resolution is not Resolution.POLICY:
        return "review"
    return "allow" if status is ReviewStatus.APPROVED else "deny"


class Replay:
    """Takes requests in the order that they were made, from `reaches_back_to`."""

    def __init__(self, draft: Policies, since: datetime, ledger: Ledger) -> None:
        self._draft = draft
        self._since = since
        self._ledger = ledger
        self._now = datetime.min.replace(tzinfo=UTC)
        self.judged = 0

    @property
    def reaches_back_to(self) -> datetime:
        """A review that had ended by then is in no window that the replay looks at."""
        spans = self._draft.spans.values()
        return min((span.start(self._since) for span in spans), default=self._since)

    def take(self, past: PastRequest) -> Difference | None:
        self._now = max(self._now, past.created_at)
        is_question = past.kind == "question"
        schema = None if is_question else past.edit_schema
        about = past.user_id, past.graph_id, past.node_id, schema, past.agent or "", past.facts
        asked = Subject(past.original_payload, *about)
        first = last = self._tally(asked)
        asked = asked.with_totals(first.values)
        judge = self._draft.judge_for_a_person if past.is_for_people_only else self._draft.judge
        verdict = self._draft.judge_question(asked) if is_question else judge(asked)
        if past.edited_payload is not None and not is_question:
            edited = replace(asked, data=past.edited_payload)
            last = self._tally(edited)
            if verdict.action == "review":
                after = edited.with_totals(last.values)
                verdict = self._draft.judge_edit(verdict.terms, asked, after)
        if past.created_at < self._since:
            self._count(past, past.handling.action, first, last)
            return None
        self._count(past, verdict.action, first, last)
        self.judged += 1
        return _difference(past, verdict, last if verdict.action == "review" else first)

    def _tally(self, subject: Subject) -> Tally:
        amounts = self._draft.amounts_of(subject)
        others = {each.account: self._ledger.sum_at(each.account, self._now) for each in amounts}
        return self._draft.tally(subject.node_id, amounts, others)

    def _count(self, past: PastRequest, action: Action, first: Tally, last: Tally) -> None:
        """People are taken to end a review as it really ended, and at the same time."""
        if action == "allow":
            self._approve(first.amounts, self._now)
        elif action == "review" and past.reviewed_at is None:
            self._hold(last.amounts, until=None)
        elif action == "review" and past.reviewed_at:
            if past.reviewed_at > self._now:
                self._hold(first.amounts, until=past.reviewed_at)
            if past.status is ReviewStatus.APPROVED:
                self._approve(last.amounts, past.reviewed_at)

    def _hold(self, amounts: Iterable[Amount], until: datetime | None) -> None:
        for each in amounts:
            self._ledger.add(each.account, each.amount, self._now)
            if until:
                self._ledger.add(each.account, each.amount.copy_negate(), until)

    def _approve(self, amounts: Iterable[Amount], at: datetime) -> None:
        for each in amounts:
            self._ledger.add(each.account, each.amount, at)
            leaves_at = self._draft.spans[each.total].end(at)
            self._ledger.add(each.account, each.amount.copy_negate(), leaves_at)


def _difference(past: PastRequest, verdict: Verdict, tally: Tally) -> Difference | None:
    would_be = Handling.of(verdict.action, verdict.terms)
    if would_be == past.handling:
        return None
    return Difference(
        node_exec_id=past.node_exec_id,
        node_id=past.node_id,
        created_at=past.created_at,
        status=past.status,
        was=past.handling,
        would_be=would_be,
        totals=as_json(tally.values),
    )
