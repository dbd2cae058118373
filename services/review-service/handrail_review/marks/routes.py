"""The route at which a tool runner has marks stored."""

from dataclasses import dataclass

from handrail_review.marks.commands import Marks
from handrail_service.identity.callers import Kind
from handrail_service.internal.marks import PATH, MarksToSet
from handrail_service.web.routes import route


@dataclass(frozen=True)
class MarkRoutes:
    marks: Marks

    @route("POST", PATH, allow=Kind.SERVICE)
    async def set_marks(self, body: MarksToSet) -> list[str]:
        """For tool runners: store the marks of a call that is about to be dispatched."""
        call = body.agent, body.user_id, body.graph_exec_id, body.node_id, body.call_id
        return await self.marks.set(*call, also=body.marks)
