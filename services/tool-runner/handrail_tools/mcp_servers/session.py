"""One live session with an MCP server."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from mcp import Client, MCPError, types
from mcp.client import MCPMessage, SendNext
from mcp.client.session import ClientSession
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from handrail import tracing
from handrail.tools.results import NotSent
from handrail_tools.mcp_servers.config import Server
from handrail_tools.mcp_servers.direct import DirectCalls, OnMcpProgress
from handrail_tools.mcp_servers.listing import list_tools, tool_by_tool
from handrail_tools.mcp_servers.mending import block_by_block
from handrail_tools.mcp_servers.stdio import over_stdio
from handrail_tools.mcp_servers.transports import Token, transport_to
from handrail_tools.settings import McpSettings

SECONDS_TO_ANSWER_A_PROBE = 1.0
SECONDS_OF_A_FRESH_ANSWER = 0.02
_US = types.Implementation(name="handrail", version=version("handrail"))
_ABOUT_US = {
    types.CLIENT_INFO_META_KEY: _US.model_dump(exclude_none=True),
    types.CLIENT_CAPABILITIES_META_KEY: {},
}
_MENDS = {"tools/list": tool_by_tool, "tools/call": block_by_block}


async def _leniently(message: MCPMessage, send: SendNext) -> dict[str, Any]:
    result = await send(message)
    return _MENDS[message.method](result) if message.method in _MENDS else result


class Session:
    def __init__(
        self,
        name: str,
        config: Server,
        settings: McpSettings,
        on_news: Callable[[], None] = lambda: None,
        token: Token | None = None,
    ) -> None:
        """`on_news` is called when the server may have changed its tools, ended or hung."""
        self.calls = 0
        self.used_at = time.monotonic()
        self.has_given_up = False
        """Whether the last call to end was cut short, so that the server may be stuck in it."""
        self._name, self._config, self._settings = name, config, settings
        self._on_news, self._token = on_news, token
        self._client: ClientSession | None = None
        self._direct = DirectCalls()
        self._one_at_a_time = asyncio.Lock()
        self._probing: asyncio.Task[bool] | None = None
        self._reads = 0
        self._answered_at = -math.inf

    @asynccontextmanager
    async def open(self, handshake_first: bool = False) -> AsyncIterator[None]:
        async def on_message(message: object) -> None:
            if isinstance(message, types.ToolListChangedNotification):
                self._on_news()

        name, config, largest = self._name, self._config, self._settings.mcp_max_event_bytes
        async with Client(
            transport_to(name, config, largest, self._token)
            if config.url
            else over_stdio(name, config, largest, self._on_news, self._direct),
            mode="legacy" if handshake_first else "auto",
            client_info=_US,
            message_handler=on_message,
            middleware=[_leniently],
            cache=None,
            # A result that breaks the server's own schema still says what happened.
            validate_tool_results=False,
        ) as client:
            self._client = client.session
            try:
                yield
            finally:
                self._client = None

    async def list_tools(self) -> list[types.Tool]:
        return await list_tools(self._open_client(), self._settings.mcp_max_tools)

    @property
    def is_answering_reads(self) -> bool:
        """Whether it is busy only with reads, and has just answered one. Then it needs no probe."""
        is_fresh = time.monotonic() - self._answered_at < SECONDS_OF_A_FRESH_ANSWER
        return is_fresh and 0 < self._reads == self.calls

    async def answers(self) -> bool:
        """A call that fails may have run, so none is sent to a server that may be dead or stuck."""
        self.used_at = time.monotonic()
        # One answer serves all the calls that wait for it.
        if self._probing is None or self._probing.done():
            self._probing = asyncio.create_task(self._answers_in_time())
        return await asyncio.shield(self._probing)

    async def _answers_in_time(self) -> bool:
        try:
            async with asyncio.timeout(SECONDS_TO_ANSWER_A_PROBE):
                await self._probe()
        except Exception:
            return False
        return True

    @asynccontextmanager
    async def calling(self, is_read_only: bool) -> AsyncIterator[None]:
        """Around one call."""
        if self._config.command:
            await self._wait_for_room(is_read_only)
        self.calls += 1
        self._reads += is_read_only
        try:
            yield
            self._answered_at = time.monotonic()
        except BaseException as error:
            self.has_given_up = not isinstance(error, Exception)
            self._on_news()
            raise
        finally:
            self.calls -= 1
            self._reads -= is_read_only
            self.used_at = time.monotonic()

    async def call_tool(
        self, name: str, arguments: dict[str, Any], meta: Any, on_progress: OnMcpProgress
    ) -> types.CallToolResult | types.InputRequiredResult:
        """It sends once. `Client.call_tool` would send again in some cases."""
        client = self._open_client()
        if self._config.url or tracing.is_on():  # The SDK's session is what traces a request.

            async def relay(progress: float, total: float | None, message: str | None) -> None:
                on_progress(progress, total, message)

            return await client.call_tool(
                name, arguments, progress_callback=relay, meta=meta, allow_input_required=True
            )
        if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
            meta = meta | _ABOUT_US | {types.PROTOCOL_VERSION_META_KEY: client.protocol_version}
        params = {"name": name, "arguments": arguments, "_meta": meta}
        result = block_by_block(await self._direct.call(params, on_progress))
        is_complete = result["resultType"] == "complete"
        kind = types.CallToolResult if is_complete else types.InputRequiredResult
        return kind.model_validate(result, by_name=False)

    async def _wait_for_room(self, is_read_only: bool) -> None:
        """A write is sent only if the program still reads, or it would end as `unknown`."""
        if is_read_only:
            async with self._one_at_a_time:
                return
        try:
            async with asyncio.timeout(SECONDS_TO_ANSWER_A_PROBE), self._one_at_a_time:
                if self.calls:
                    await self._probe()
        except Exception:
            raise NotSent(f"The MCP server {self._name} is busy") from None

    async def _probe(self) -> None:
        client = self._open_client()
        try:
            if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                await client.send_discover(client.protocol_version)
            else:
                await client.send_ping()
        except MCPError as error:
            # "No such method" shows that a program lives. Over HTTP it may be a proxy's 404.
            if not (self._config.command and error.code == types.METHOD_NOT_FOUND):
                raise

    def _open_client(self) -> ClientSession:
        if self._client is None:
            raise NotSent(f"The connection to the MCP server {self._name} was lost")
        return self._client
