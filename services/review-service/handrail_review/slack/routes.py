"""The routes by which a person links their Slack account."""

from dataclasses import dataclass

from starlette.responses import Response

from handrail.models.people import SlackCode
from handrail_review.slack.commands.links import Links
from handrail_service.identity.callers import Caller, Kind
from handrail_service.web.routes import route


@dataclass(frozen=True)
class SlackRoutes:
    links: Links

    @route("POST", "/api/slack/link", allow=Kind.USER, errors=(404, 409))
    async def begin_slack_link(self, caller: Caller) -> SlackCode:
        """A code for the caller to send to the bot, once and within ten minutes."""
        return await self.links.begin(caller)

    @route("DELETE", "/api/slack/link", allow=Kind.USER, status=204)
    async def end_slack_link(self, caller: Caller) -> Response:
        """Unlink the caller's Slack account."""
        await self.links.end(caller)
        return Response(status_code=204)
