"""Listing and calling tools over REST."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field
from starlette.requests import Request
from starlette.responses import Response

from handrail.models import StreamToolOutputAvailable, ToolCall
from handrail_service.identity.callers import Caller, Kind
from handrail_service.web.routes import address_of, route
from handrail_tools.calls.access import listed_for, refuse_review_audience
from handrail_tools.calls.commands.call import Calls
from handrail_tools.calls.commands.follow import FollowedCall, Follower
from handrail_tools.calls.routes.ai_sdk import stream_call
from handrail_tools.calls.routes.slow_answers import SILENT_SECONDS, kept_open
from handrail_tools.providers.definitions import Format, Strictness, chosen, definitions
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.dispatch import time_limit
from handrail_tools.toolbox.in_flight import InFlight
from handrail_tools.toolbox.registry import Registry


class DefinitionQuery(BaseModel):
    format: Format = "openai"
    strict: Annotated[Strictness, BeforeValidator(lambda value: value or False)] = False
    only: str | None = Field(None, description="The names of the tools, with commas between them.")
    stored: bool | None = Field(None, description="Only tools whose calls are stored, or are not.")


@dataclass
class ToolRoutes:
    registry: Registry
    calls: Calls
    follower: Follower
    in_flight: InFlight
    settings: ToolsSettings

    @route("GET", "/api/tools", allow=Kind.ANYONE, errors=(403,))
    async def list_tools(self, caller: Caller, query: DefinitionQuery) -> list[dict[str, Any]]:
        """The tools' definitions, ready for a model provider."""
        refuse_review_audience(caller)
        await self.registry.settled()
        offers = listed_for(caller, self.registry.offers())
        tools = [offer.tool for offer in offers if query.stored in (None, offer.is_stored)]
        return definitions(chosen(tools, query.only), query.format, query.strict)

    @route("POST", "/api/tools/call", allow=Kind.ANYONE, errors=(403, 409, 410, 429))
    async def call(
        self, caller: Caller, request: Request, body: ToolCall
    ) -> StreamToolOutputAvailable | Response:
        """Call a tool. A repeat of a stored call returns its result and runs nothing.

        With `Accept: text/event-stream`, the answer is the Vercel AI SDK's UI message stream.
        """
        address, settings = address_of(request), self.settings
        if "text/event-stream" in request.headers.get("accept", ""):
            follow = partial(self.follower.follow, caller, body, address, settings.stream_wait)
            return await stream_call(FollowedCall(follow), body, settings.stream_keep_alive)
        offer = self.registry.get(body.name)
        if offer and not offer.is_stored and time_limit(offer.tool, settings) > SILENT_SECONDS:
            slow = self.in_flight.detach(self._slow_call(caller, body, address))
            return await kept_open(slow, settings.stream_keep_alive)
        answer = await self.calls.call(caller, body, address)
        await self.follower.hand_over(caller, body, answer, request.is_disconnected)
        return answer.result

    async def _slow_call(
        self, caller: Caller, call: ToolCall, address: str
    ) -> StreamToolOutputAvailable:
        """It outlives the route, and goes on if its caller leaves, so that a retry can join it."""
        async with caller.while_valid():
            return (await self.calls.call(caller, call, address)).result
