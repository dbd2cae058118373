"""The totals and marks of a file, and its policies in order: the first match wins."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from handrail import jsontext
from handrail_review.policies.condition import Subject
from handrail_review.policies.policy import Policy
from handrail_review.policies.terms import OWNER_DECIDES, Terms
from handrail_review.policies.totals import (
    Account,
    Amount,
    Tally,
    Total,
    TotalValues,
    as_text,
    counted,
    exact_sum,
)
from handrail_service.configuration.tables.policies import Action, MarkTable
from handrail_service.identity.agents import matches
from handrail_service.internal.marks import Mark
from handrail_service.policy_checks.outlines import outlines_of

_BYTES_AN_ITEM = 4
_NODES_REMEMBERED = 1024


@dataclass(frozen=True, slots=True)
class Verdict:
    action: Action
    terms: Terms


class Policies:
    def __init__(
        self,
        policies: Sequence[Policy] = (),
        totals: Sequence[Total] = (),
        marks: Sequence[MarkTable] = (),
    ) -> None:
        self.totals = tuple(totals)
        self.marks = tuple(marks)
        self.limits = {t.name: Decimal(str(t.limit)) for t in totals if t.limit is not None}
        self.allow_delegation = any(policy.allow_delegation for policy in policies)
        self._loop_depth = min(4, max((policy.loop_depth for policy in policies), default=0))
        self.spans = {total.name: total.span for total in totals}
        self.windows = {total.name: total.span.reach for total in totals}
        self.all = tuple(policies)
        self.outlines = outlines_of(policies, totals, marks)
        self.outlines_digest = jsontext.digest([each.model_dump_json() for each in self.outlines])
        self._naming = lru_cache(_NODES_REMEMBERED)(self._find_naming)
        self._terms: dict[str, Terms] = {}
        ranking = ""
        for policy in self.all:
            # A new limit changes which requests it meets, as a new number in its condition would.
            limits = [
                as_text(v) for name, v in sorted(self.limits.items()) if name in policy.limits_named
            ]
            ranking = jsontext.digest([ranking, policy.terms.fingerprint, *limits])
            self._terms[policy.name] = policy.terms.model_copy(update={"ranking": ranking})
        self._owner_answers = OWNER_DECIDES.model_copy(
            update={"ranking": jsontext.digest([ranking])}
        )
        self.rankings = {terms.ranking for terms in (*self._terms.values(), self._owner_answers)}

    def outdate(self, ranking: str, node_id: str) -> bool:
        """Whether a review's policy, or one above it in the file, has changed since it was judged.

        A review with no policy is outdated once any policy names its node.
        """
        return ranking not in self.rankings if ranking else self.name(node_id)

    def unchanged(self, terms: Terms) -> Terms | None:
        """Today's terms of a policy that is still as it was, wherever it now stands."""
        today = self._terms.get(terms.policy or "")
        return today if today and today.fingerprint == terms.fingerprint else None

    def without_totals(self, names: Container[str]) -> "Policies":
        """A set with no policies, and only the totals that are not in `names`."""
        return Policies(totals=[total for total in self.totals if total.name not in names])

    def name(self, node_id: str) -> bool:
        return bool(self._naming(node_id))

    def count(self, node_id: str) -> bool:
        return any(matches(node_id, total.nodes) for total in self.totals)

    def marks_set_by(self, node_id: str) -> list[Mark]:
        return [Mark(each.name, each.scope) for each in self.marks if matches(node_id, each.nodes)]

    def weight_of(self, *data: object) -> float:
        """About how many bytes' work it is to judge these, where loops may be inside loops."""
        size = len(jsontext.dumps(data))
        return float(size * max(1, size // _BYTES_AN_ITEM) ** max(0, self._loop_depth - 1))

    def judge(self, subject: Subject) -> Verdict:
        """What becomes of a new request."""
        if policy := self._first_match(subject):
            return Verdict(policy.action, self._terms[policy.name])
        return Verdict("deny" if self.name(subject.node_id) else "review", OWNER_DECIDES)

    def judge_question(self, subject: Subject) -> Verdict:
        """Who answers a question. Nothing can answer for a person, so `allow` is passed over."""
        asking = [policy for policy in self.all if policy.action != "allow"]
        if policy := next((policy for policy in asking if self._meets(subject, policy)), None):
            return Verdict(policy.action, self._terms[policy.name])
        is_named = any(policy.names(subject.node_id) for policy in asking)
        is_denied = is_named and self._first_match(subject) is None
        if is_denied or not self.name(subject.node_id):
            return Verdict("deny" if is_denied else "review", OWNER_DECIDES)
        return Verdict("review", self._owner_answers)

    def judge_for_a_person(self, subject: Subject) -> Verdict:
        """What `allow` would approve goes to the next policy that asks someone, or to its owner."""
        verdict = self.judge(subject)
        if verdict.action != "allow":
            return verdict
        asking = (p for p in self.all if p.action == "review" and self._meets(subject, p))
        if policy := next(asking, None):
            return Verdict("review", self._terms[policy.name])
        return Verdict("review", self._owner_answers.model_copy(update={"allow_grants": False}))

    def amounts_of(self, subject: Subject) -> tuple[Amount, ...]:
        """What a request adds to each total that names its node."""
        naming = (total for total in self.totals if matches(subject.node_id, total.nodes))
        return tuple(total.amount_or_uncounted(subject) for total in naming)

    def tally(self, amounts: tuple[Amount, ...], others: Mapping[Account, Decimal]) -> Tally:
        """`others` is what every other request comes to, in each account and its `of_uncounted`."""
        values: dict[str, Decimal | None] = {each.total: None for each in amounts}
        for each in counted(amounts):
            if not others.get(each.account.of_uncounted):
                values[each.total] = exact_sum([each.amount, others.get(each.account, Decimal(0))])
        return Tally(amounts, values, self.spans)

    def alone_in_totals(self, subject: Subject) -> TotalValues:
        """What its totals come to with no other request."""
        return self.tally(self.amounts_of(subject), {}).values

    def judge_edit(self, own: Terms, before: Subject, after: Subject) -> Verdict:
        """What becomes of a review that is edited. It never moves to a policy lower in the file."""
        first = self._first_match(after)
        if first and first.action == "deny":
            return Verdict("deny", first.terms)
        for policy in self._stricter_than(own, before):
            if policy.action == "review" and self._meets(after, policy):
                return Verdict("review", self._terms[policy.name])
        return Verdict("review", own)

    def tried_for(self, node_id: str, verdict: Verdict) -> Iterator[Policy]:
        """Those that name the node, down to the one that the request met."""
        for policy in self._naming(node_id):
            yield policy
            if policy.name == verdict.terms.policy:
                return

    def _first_match(self, subject: Subject) -> Policy | None:
        naming = self._naming(subject.node_id)
        return next((policy for policy in naming if self._meets(subject, policy)), None)

    def _find_naming(self, node_id: str) -> tuple[Policy, ...]:
        return tuple(policy for policy in self.all if policy.names(node_id))

    def _meets(self, subject: Subject, policy: Policy) -> bool:
        return policy.test(subject, self.limits)[0]

    def _stricter_than(self, own: Terms, before: Subject) -> Sequence[Policy]:
        if own.policy is None:
            return self.all
        for place, policy in enumerate(self.all):
            if self._terms[policy.name].ranking == own.ranking:
                return self.all[:place]
        # The file has changed, so its order cannot be trusted to rank this review. It takes the
        # place where its payload falls today, and never a smaller quorum.
        # A total that is newer than the review must not fail closed, and so rank it too high.
        totals = {**self.alone_in_totals(before), **before.totals}
        today = self._first_match(before.with_totals(totals))
        higher = self.all[: self.all.index(today)] if today else self.all
        return [
            p
            for p in higher
            if p.terms.quorum > own.quorum or (today and p.terms.quorum == own.quorum)
        ]


@dataclass
class InForce:
    """A reload replaces `policies`, so a command reads them once."""

    policies: Policies
