"""What only the tool runner can show of a file of policies."""

from dataclasses import dataclass

from pydantic import BaseModel

from handrail_service.identity.callers import Kind
from handrail_service.internal import past_calls
from handrail_service.internal.past_calls import PastCallPage
from handrail_service.policy_checks import outlines
from handrail_service.policy_checks.outlines import Draft
from handrail_service.web.queries import Cursor, Since
from handrail_service.web.routes import route
from handrail_tools.policies.commands.gap_watch import GapWatch
from handrail_tools.policies.commands.past_calls import PastCalls


class ReplayQuery(BaseModel):
    since: Since
    cursor: Cursor | None = None


@dataclass
class PolicyRoutes:
    calls: PastCalls
    gaps: GapWatch

    @route("GET", past_calls.PATH, allow=Kind.OVERSEER, lists=True)
    async def list_past_calls(self, query: ReplayQuery) -> PastCallPage:
        """For `handrail policy replay`: the stored calls that had no review, oldest first."""
        return await self.calls.since(query.since, query.cursor)

    @route("POST", outlines.PATH, allow=Kind.SERVICE)
    async def check_policies(self, body: Draft) -> list[str]:
        """For the review service: the mistakes for which this runner would refuse a file."""
        return [str(gap) for gap in await self.gaps.new_in(body.outlines)]
