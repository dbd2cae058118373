"""The route by which the review service has a reviewer's edit checked."""

from dataclasses import dataclass

from handrail_service.identity.callers import Caller, Kind
from handrail_service.internal import edit_checks
from handrail_service.internal.edit_checks import EditAnswer, EditQuestion
from handrail_service.process.health import Health
from handrail_service.web.routes import route
from handrail_tools.reviews.commands.check_edit import EditChecks


@dataclass
class EditRoutes:
    edits: EditChecks
    health: Health

    @route("POST", edit_checks.PATH, allow=Kind.SERVICE, errors=(404,))
    async def check_edit(self, caller: Caller, body: EditQuestion) -> EditAnswer:
        """For the review service: what a call's tool makes of an edit. It changes nothing."""
        self.health.refuse_if_draining()
        return await self.edits.check(caller, body)
