"""The route that says whether a review has anyone to decide it."""

from collections.abc import Sequence
from dataclasses import dataclass

from handrail.models.people import Reach
from handrail_review.deliveries.addresses import Address
from handrail_review.messages.commands.waiting import reach_of
from handrail_review.policies.policies import InForce
from handrail_service.identity.callers import Kind
from handrail_service.storage.database import Pool
from handrail_service.web.routes import route


@dataclass(frozen=True)
class ReachRoutes:
    pool: Pool
    in_force: InForce
    offered: Sequence[Address]

    @route("GET", "/api/reach/{node_exec_id}", allow=Kind.OVERSEER)
    async def get_reach(self, node_exec_id: str) -> Reach:
        """How many known people could vote on a review now, and how many of them get messages."""
        return await reach_of(self.pool, self.in_force, node_exec_id, self.offered)
