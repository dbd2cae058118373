"""Judging past requests by a draft, with its totals and marks as they would have been."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Protocol

from handrail import jsontext
from handrail.models import ReviewStatus
from handrail.models.base import WireModel
from handrail_review.policies.condition import Subject
from handrail_review.policies.policies import Policies, Verdict
from handrail_review.policies.totals import (
    Account,
    Amount,
    Tally,
    as_json,
    counted,
)
from handrail_review.policy_changes.past import Handling, PastRequest, as_request
from handrail_review.reviews.missing_facts import totals_on_facts
from handrail_service.configuration.tables.policies import Action
from handrail_service.internal.marks import has_no_run
from handrail_service.internal.past_calls import PastCall

_A_DAY = timedelta(hours=24)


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


class Replay:
    """Takes requests in the order that they were made, from `reaches_back_to`."""

    def __init__(self, draft: Policies, since: datetime, ledger: Ledger) -> None:
        self._draft = draft
        self._since = since
        self._ledger = ledger
        self._now = datetime.min.replace(tzinfo=UTC)
        self.judged = 0
        self.left_out: Counter[str] = Counter()
        """How many could not be judged, by cause."""

    @property
    def reaches_back_to(self) -> datetime:
        """A review that had ended by then is in no window that the replay looks at."""
        spans = self._draft.spans.values()
        first = self._since - _A_DAY if self._draft.marks else self._since
        return min([first, *(span.start(self._since) for span in spans)])

    def take_call(self, call: PastCall) -> Difference | None:
        """One that had no review."""
        past, draft = as_request(call), self._draft
        is_named, cause = draft.name(call.tool_name), None
        if is_named and call.arguments is None:
            cause = "calls whose arguments are no longer stored"
        elif is_named and call.has_facts and _reads_facts(draft, call.tool_name):
            cause = "calls whose facts were never looked up"
        elif is_named:
            return self.take(past)
        self._now = max(self._now, past.created_at)
        self._set_marks(past)
        if past.created_at >= self._since and cause:
            self.left_out[cause] += 1
        elif past.created_at >= self._since:
            self.judged += 1
        return None

    def take(self, past: PastRequest) -> Difference | None:
        self._now = max(self._now, past.created_at)
        is_question = past.kind == "question"
        schema = None if is_question else past.edit_schema
        about = past.user_id, past.graph_id, past.node_id, schema, past.agent or "", past.facts
        asked = Subject(past.original_payload, *about, marks=self._marks_of(past))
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
        read = (to for each in counted(amounts) for to in (each.account, each.account.of_uncounted))
        others = {account: self._ledger.sum_at(account, self._now) for account in read}
        return self._draft.tally(amounts, others)

    def _count(self, past: PastRequest, action: Action, first: Tally, last: Tally) -> None:
        """People are taken to end a review as it really ended, and at the same time."""
        if action == "allow":
            self._approve(past, counted(first.amounts), self._now)
        elif action == "review" and past.reviewed_at is None:
            self._hold(last.amounts, until=None)
        elif action == "review" and past.reviewed_at:
            if past.reviewed_at > self._now:
                self._hold(first.amounts, until=past.reviewed_at)
            if past.status is ReviewStatus.APPROVED:
                spent = counted(last.amounts) if past.kind == "question" else last.amounts
                self._approve(past, spent, past.reviewed_at)

    def _hold(self, amounts: Iterable[Amount], until: datetime | None) -> None:
        for each in counted(amounts):
            self._ledger.add(each.account, each.amount, self._now)
            if until:
                self._ledger.add(each.account, each.amount.copy_negate(), until)

    def _approve(self, past: PastRequest, amounts: Iterable[Amount], at: datetime) -> None:
        if past.outcome == "cancelled":
            return
        self._set_marks(past, at)
        forgiving = {total.name for total in self._draft.totals if not total.count_failed}
        for each in amounts:
            if past.outcome == "failed" and each.total in forgiving:
                continue
            self._ledger.add(each.account, each.amount, at)
            leaves_at = self._draft.spans[each.total].end(at)
            self._ledger.add(each.account, each.amount.copy_negate(), leaves_at)

    def _set_marks(self, past: PastRequest, at: datetime | None = None) -> None:
        """The ledger counts the calls that have set a mark, for each thing that it covers."""
        at, user, run = at or self._now, past.user_id, past.graph_exec_id
        for name, scope in self._draft.marks_set_by(past.node_id):
            for_a_day: list[tuple[str, ...]] = [(user, "lately")]
            if has_no_run(run):
                for_a_day.append((user,))
            else:
                self._ledger.add(_mark(name, past.agent, user, "run", run), Decimal(1), at)
            for covered in [*for_a_day, ()] if scope == "agent" else for_a_day:
                self._ledger.add(_mark(name, past.agent, *covered), Decimal(1), at)
                self._ledger.add(_mark(name, past.agent, *covered), Decimal(-1), at + _A_DAY)

    def _marks_of(self, past: PastRequest) -> frozenset[str]:
        """Those that it really bore, and those that the draft would have set."""
        user, run = past.user_id, past.graph_exec_id
        covering = [(user, "lately") if has_no_run(run) else (user, "run", run), (user,), ()]
        return frozenset(past.marks).union(
            mark.name
            for mark in self._draft.marks
            for covered in covering
            if self._ledger.sum_at(_mark(mark.name, past.agent, *covered), self._now)
        )


def _mark(name: str, agent: str | None, *covered: str) -> Account:
    return Account(f"marks.{name}", jsontext.digest([agent, *covered]))


def _reads_facts(draft: Policies, node_id: str) -> bool:
    by_a_policy = any(policy.reads_facts and policy.names(node_id) for policy in draft.all)
    return by_a_policy or bool(totals_on_facts(draft, node_id))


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
