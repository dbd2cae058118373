"""A tool of an MCP server, as one of ours."""

import asyncio
import copy
from collections.abc import Sequence
from typing import Any, Self

from mcp import MCPError, types

from handrail.errors import Unavailable
from handrail.models import ToolResponseBase
from handrail.tools import ToolContext, ToolError
from handrail.tools.arguments import Arguments
from handrail.tools.results import NotSent
from handrail_tools.mcp_servers.link import ServerLink
from handrail_tools.mcp_servers.mending import data_of
from handrail_tools.mcp_servers.personal import PersonalSessions
from handrail_tools.mcp_servers.refusals import (
    needs_sign_in,
    refusal_in,
    refusal_to_go_on,
    sign_in_refused,
)
from handrail_tools.mcp_servers.session import Session
from handrail_tools.toolbox.identity import ToolChanged, tool_digest
from handrail_tools.toolbox.outside import OutsideTool


class UpstreamTool(OutsideTool):
    def __init__(self, server: ServerLink, personal: PersonalSessions, offered: types.Tool) -> None:
        super().__init__(server.name, offered.name, server.config)
        self.description = offered.description or offered.title or offered.name
        self.parameters = offered.input_schema
        self._server, self._personal = server, personal
        self._session: Session | None = None

    async def connected(
        self, patience: float, must_be_unchanged: bool, user_id: str | None, token: str | None
    ) -> Self:
        """A copy that sends its call at once, so that all waiting comes before the claim.

        Raises `Unavailable`, `ToolChanged`, or a `ToolError` if its server wants a sign-in.
        """
        ready = copy.copy(self)
        if self.connection:
            assert user_id and token, "its user is connected"
            ready._session = await self._personal.answering_session(user_id, token)
        else:
            ready._session = await self._server.answering_session(self.read_only, patience)
        if must_be_unchanged and await self._has_changed(ready._session, patience):
            self._server.look_again()
            raise ToolChanged
        return ready

    async def _dispatch_call(self, arguments: Arguments, context: ToolContext) -> object:
        assert self._session, "it must be connected first"
        async with self._session.calling(self.read_only):
            result = await self._send(self._session, arguments.values, context)
        return self._response_from(result)

    async def _has_changed(self, session: Session, patience: float) -> bool:
        """A server need not announce a change, so our list of its tools may be out of date."""
        server = self._server
        try:
            async with asyncio.timeout(patience):
                listed = await session.list_tools()
        except Exception as error:
            server.look_again()
            if refusal := sign_in_refused(error):
                raise needs_sign_in(server.name, refusal) from None
            raise Unavailable(f"The MCP server {server.name}", "it lists no tools") from None
        now = [UpstreamTool(server, self._personal, t) for t in listed if t.name == self.own_name]
        return not now or tool_digest(now[0]) != tool_digest(self)

    async def _send(
        self, session: Session, arguments: dict[str, Any], context: ToolContext
    ) -> types.CallToolResult:
        def relay(progress: float, total: float | None, message: str | None) -> None:
            context.report_progress(message, done=progress, total=total)

        meta = {"idempotencyKey": context.idempotency_key}
        server = self._server.name
        try:
            answer = await session.call_tool(self.own_name, arguments, meta, relay)
        except NotSent:
            raise
        except Exception as error:
            why = error.message if isinstance(error, MCPError) else type(error).__name__
            raise refusal_in(error, server) or self._without_result(why) from None
        if isinstance(answer, types.InputRequiredResult):
            why = "it paused, and asked to be called again"
            raise refusal_to_go_on(answer, server) or self._without_result(why)
        return answer

    def _without_result(self, why: str) -> Exception:
        return self._unanswered(f"the MCP server {self._server.name} gave no result ({why})")

    def _response_from(self, result: types.CallToolResult) -> ToolResponseBase:
        text = "\n".join(block.text for block in result.content if block.type == "text")
        if result.is_error:
            data = data_of(result)
            details = None if data is None else {"data": data}
            raise ToolError(text or f"{self.name} failed", details=details)
        response = {"type": "result", "message": text, "data": data_of(result)}
        if attachments := [block for block in result.content if block.type != "text"]:
            response["attachments"] = [
                block.model_dump(mode="json", by_alias=True, exclude_none=True)
                for block in attachments
            ]
            response["data"] = _without_copies(response["data"], _base64_in(attachments))
        return ToolResponseBase.model_validate(response)


def _base64_in(blocks: Sequence[types.ContentBlock]) -> set[str]:
    found = set()
    for block in blocks:
        match block:
            case types.ImageContent(data=text) | types.AudioContent(data=text):
                found.add(text)
            case types.EmbeddedResource(resource=types.BlobResourceContents(blob=text)):
                found.add(text)
    return found - {""}


def _without_copies(data: Any, attached: set[str]) -> Any:
    """Some servers repeat a file in their structured content, where a model reads it as text."""
    if isinstance(data, dict):
        return {key: _without_copies(value, attached) for key, value in data.items()}
    if isinstance(data, list):
        return [_without_copies(each, attached) for each in data]
    return "(attached)" if isinstance(data, str) and data in attached else data
