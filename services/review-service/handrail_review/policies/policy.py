"""A `[[policy]]` at work: the requests that it meets, and the terms that it sets."""

from functools import cached_property
from typing import Annotated

from pydantic import AfterValidator

from handrail import jsontext
from handrail_review.policies.condition import CannotEvaluate, Condition, Limits, Subject
from handrail_review.policies.terms import Stage, Terms
from handrail_service.configuration.tables.policies import PolicyTable, StageTable
from handrail_service.identity.agents import matches


class Policy(PolicyTable):
    when: Annotated[str, AfterValidator(lambda source: Condition(source).source)] | None = None

    @cached_property
    def terms(self) -> Terms:
        owner_decides = not (self.reviewers or self.stages)
        stages = tuple(map(self._stage_from, self.stages or ()))
        whole = Stage(quorum=sum(stage.quorum for stage in stages))
        return Terms(
            **dict(whole if stages else self._stage_from(self)),
            stages=stages,
            policy=self.name,
            fingerprint=jsontext.digest(self.model_dump(exclude_defaults=True)),
            allow_owner=owner_decides if self.allow_owner is None else self.allow_owner,
            allow_grants=owner_decides if self.allow_grants is None else self.allow_grants,
            show_run=self.show_run,
            expires_in=self.expires_in,
            remind_every=self.remind_every,
            allow_delegation=self.allow_delegation,
            decide_in_slack=self.decide_in_slack,
        )

    @property
    def loop_depth(self) -> int:
        return self._condition.loop_depth if self._condition else 0

    @property
    def totals_named(self) -> set[str]:
        return self._condition.totals_named if self._condition else set()

    @property
    def limits_named(self) -> set[str]:
        return self._condition.limits_named if self._condition else set()

    @property
    def marks_named(self) -> set[str]:
        return self._condition.marks_named if self._condition else set()

    @property
    def reads_facts(self) -> bool:
        return self._condition is not None and self._condition.names_facts

    def _stage_from(self, table: PolicyTable | StageTable) -> Stage:
        return Stage(
            reviewers=tuple(dict.fromkeys(table.reviewers)),
            quorum=table.quorum,
            escalate_after=table.escalate_after or self.escalate_after,
            escalate_to=tuple(dict.fromkeys(table.escalate_to or self.escalate_to)),
        )

    @cached_property
    def _condition(self) -> Condition | None:
        return None if self.when is None else Condition(self.when)

    def names(self, node_id: str) -> bool:
        return matches(node_id, self.nodes)

    def test(self, subject: Subject, limits: Limits) -> tuple[bool, str]:
        """Whether a request meets this policy, and why."""
        if not self.names(subject.node_id):
            return False, "it does not name the node"
        if self._condition is None:
            return True, "it names the node, and has no condition"
        try:
            holds = self._condition.holds(subject, limits)
        except CannotEvaluate as error:
            why = f"`{self.when}` cannot be evaluated ({error}), so it fails closed"
            return self.action != "allow", why
        return holds, f"`{self.when}` is {str(holds).lower()}"
