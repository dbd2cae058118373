"""Approving, rejecting, editing and answering reviews."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from handrail.models import ActionItem
from handrail.models.reviews import Via
from handrail_review.person import Person, decider
from handrail_review.policies.policies import InForce
from handrail_review.policies.totals import Move
from handrail_review.reviews import counting, refusals, voting
from handrail_review.reviews.ballots import Ballot, Findings
from handrail_review.reviews.commands.edits import Edits
from handrail_review.reviews.commands.grants import Grants
from handrail_review.reviews.commands.recheck import recheck
from handrail_review.reviews.editing import first_difference
from handrail_review.reviews.places import may_approve, may_reject
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage.store import ReviewStore
from handrail_review.tool_link import ToolLink
from handrail_service.identity.callers import Caller
from handrail_service.process.fairness import off_the_loop
from handrail_service.storage.writer import Conflict, again_on_conflict


@dataclass(frozen=True)
class Votes:
    store: ReviewStore
    in_force: InForce
    edits: Edits
    grants: Grants
    tools: ToolLink

    @again_on_conflict
    async def cast(
        self, caller: Caller, items: Sequence[ActionItem], via: Via | None = None
    ) -> list[Review]:
        """Count all the votes, or refuse them all."""
        caller = await self.store.as_deputy(caller)
        reviews = await self.store.load_for(caller, [item.node_exec_id for item in items])
        voter, policies = decider(caller, "Deciding"), self.in_force.policies
        pairs = list(zip(reviews, items, strict=True))
        for review, item in pairs:
            if _approves_as_it_stands(review, voter, item):
                await recheck(self.store, self.tools, policies, review)
                # Only now is it counted by today's file, and a press has shown no warning.
                if via == "slack" and review.is_waiting and review.makes_a_total_unknown:
                    raise refusals.needs_a_warning(review.node_exec_id)
        edited = [(review, item) for review, item in pairs if _needs_examining(review, voter, item)]
        # At once, so that a runner that does not answer is waited for once.
        examined = dict(await asyncio.gather(*(self._examine(*pair) for pair in edited)))
        unsaved: list[Move] = []
        for review, item in pairs:
            data = item.reviewed_data
            if findings := examined.get(review.node_exec_id):
                findings = await self.edits.with_totals(policies, review, data, findings, unsaved)
            weight = policies.weight_of(*(() if data is None else (data, review.payload)))
            ballot = Ballot(voter, item, policies, findings, via)
            await off_the_loop(weight, partial(voting.count, review, ballot))
            unsaved += counting.moves(review)
        await self.grants.check_new(reviews)
        if policies is not self.in_force.policies:
            raise Conflict  # The file was reloaded meanwhile, so judge again.
        await self.store.save(*reviews)
        return reviews

    async def _examine(self, review: Review, item: ActionItem) -> tuple[str, Findings]:
        # Nothing runs after a rejection, so one never waits for the tool.
        completed, findings = await self.edits.examine(review, item.reviewed_data, item.approved)
        if difference := first_difference(item.reviewed_data, completed):
            findings = replace(findings, tool_problem=difference)
        return review.node_exec_id, findings


def _approves_as_it_stands(review: Review, voter: Person, item: ActionItem) -> bool:
    """Whether this is a valid approval with no edit.

    An answer to a question is not an edit here.
    """
    is_unchanged = review.is_question or not review.is_edit(item.reviewed_data)
    is_open = review.is_waiting and not review.tool_changed_at
    return item.approved and is_open and is_unchanged and may_approve(review, voter)


def _needs_examining(review: Review, voter: Person, item: ActionItem) -> bool:
    is_open = (
        review.is_waiting and review.editable and not (item.approved and review.tool_changed_at)
    )
    return is_open and review.is_edit(item.reviewed_data) and may_reject(review, voter)
