"""Finding out all that an edit is judged by: its schema's word, its tool's, and its totals."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import structlog

from handrail.errors import Unavailable
from handrail.models import EditCheck
from handrail_review.person import decider
from handrail_review.policies.policies import InForce, Policies
from handrail_review.policies.totals import Move, as_json
from handrail_review.reviews import counting, editing
from handrail_review.reviews.ballots import Findings
from handrail_review.reviews.commands.checks import Checks
from handrail_review.reviews.commands.recheck import amounts_today
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage.store import ReviewStore
from handrail_review.reviews.voting import check_may_vote
from handrail_review.tool_link import ToolLink
from handrail_service.identity.callers import Caller
from handrail_service.storage.writer import again_on_conflict

log = structlog.get_logger()


@dataclass(frozen=True)
class Edits:
    store: ReviewStore
    in_force: InForce
    checks: Checks
    tools: ToolLink

    @again_on_conflict
    async def check(self, caller: Caller, review_id: str, data: Any) -> EditCheck:
        """The edit as its tool would complete it, and where it would take the review."""
        caller = await self.store.as_deputy(caller)
        (review,) = await self.store.load_for(caller, [review_id])
        check_may_vote(review, decider(caller, "Checking an edit"), approves=True)
        policies = self.in_force.policies
        terms, facts, totals = review.terms, review.facts, review.totals or {}
        if review.is_edit(data):
            editing.check_editable(review, data, approves=True)
            data, findings = await self.examine(review, data)
            findings = await self.with_totals(policies, review, data, findings)
            terms, facts = editing.terms_after(review, data, findings, policies), findings.facts
            totals = totals if review.is_question else as_json(findings.tally.values)
            amounts = findings.tally.amounts
        else:
            data, amounts = review.payload, await amounts_today(review, policies)
        return EditCheck(
            payload=data,
            facts=facts,
            totals=totals,
            makes_unknown=[each.total for each in amounts if each.makes_unknown],
            policy=terms.policy,
            quorum=terms.quorum,
        )

    async def examine(
        self, review: Review, data: Any, asks_tool: bool = True
    ) -> tuple[Any, Findings]:
        """The edit as its tool would complete it, and what its schema and its tool say."""
        schema = review.edit_schema
        if schema is not None and (problem := await self.checks.edit_problem(schema, data)):
            return data, Findings(schema_problem=problem)
        if review.is_a_tools and asks_tool:
            try:
                answer = await self.tools.check_edit(review.node_exec_id, data)
            except Unavailable as outage:
                if review.has_facts:
                    raise
                log.warning("edit_checked_by_schema_alone", cause=str(outage))
            else:
                if answer.problem:
                    return data, Findings(tool_problem=answer.problem)
                return answer.payload, Findings(facts=answer.facts)
        return data, Findings(facts=review.facts)

    async def with_totals(
        self,
        policies: Policies,
        review: Review,
        data: Any,
        findings: Findings,
        unsaved: Iterable[Move] = (),
    ) -> Findings:
        if review.is_question or findings.schema_problem or findings.tool_problem:
            return findings
        subject = review.subject_with(data, findings.facts)
        moves = [*unsaved, *counting.releases(review)]
        tally = await self.store.tally(policies, subject, review.now, moves)
        return replace(findings, tally=tally)
