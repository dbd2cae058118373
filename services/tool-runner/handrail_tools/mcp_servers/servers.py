"""All the configured MCP servers, feeding the registry."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import anyio
import structlog
from prometheus_client import CollectorRegistry, Gauge

from handrail.errors import ConfigurationError
from handrail_service.configuration.file import ConfigFile
from handrail_tools.mcp_servers.config import Server, read_servers
from handrail_tools.mcp_servers.link import ServerLink
from handrail_tools.mcp_servers.listing import fault_of
from handrail_tools.mcp_servers.personal import PersonalSessions
from handrail_tools.mcp_servers.tool import UpstreamTool
from handrail_tools.mcp_servers.transports import NotAuthorized, Token
from handrail_tools.settings import McpSettings
from handrail_tools.toolbox.outside import SEPARATOR, fault_in_hide, offered_among
from handrail_tools.toolbox.registry import MCP_SOURCE, Registry

TokenOf = Callable[[str, str], Awaitable[str | None]]
"""A user's token for a connection, if they have connected."""

log = structlog.get_logger()


class UpstreamServers:
    def __init__(
        self,
        config: ConfigFile,
        settings: McpSettings,
        registry: Registry,
        metrics: CollectorRegistry,
        token_of: TokenOf,
    ) -> None:
        self._settings = settings
        self._registry = registry
        self._waits_end = 0.0
        servers = read_servers(config).items()
        self._links = {
            name: ServerLink(name, server, settings, self._follow, _token_to_list(server, token_of))
            for name, server in servers
        }
        self._personal = {name: PersonalSessions(name, each, settings) for name, each in servers}
        registry.expect(self._started)
        up = Gauge(
            "handrail_mcp_server_up", "Whether an MCP server answers", ["server"], registry=metrics
        )
        for name, link in self._links.items():
            up.labels(name).set_function(link.is_up)
            self._follow(link)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._waits_end = time.monotonic() + self._settings.mcp_server_wait
        # Cancelled through anyio, the SDK finishes ending its child processes.
        async with anyio.create_task_group() as tasks:
            for name, link in self._links.items():
                tasks.start_soon(link.keep_connected)
                self._personal[name].run_in(tasks)
            yield
            tasks.cancel_scope.cancel()

    async def _started(self, tool_name: str | None) -> None:
        """In the service's first seconds, wait for the server of that tool, or else for all.

        Agents often list tools once, as soon as the service is ready.
        """
        if time.monotonic() >= self._waits_end:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(self._waits_end - time.monotonic()):
                for name, link in self._links.items():
                    if tool_name is None or tool_name.startswith(name + SEPARATOR):
                        await link.tried.wait()

    def _follow(self, link: ServerLink) -> None:
        name = link.name
        if link.tools is None:
            self._registry.explain_absence(name + SEPARATOR, _why_unlisted(link))
        elif link.is_away:
            self._registry.mark_away(MCP_SOURCE + name)
        else:
            self._registry.put(MCP_SOURCE + name, self._tools_of(link))
            self._registry.explain_absence(name + SEPARATOR, None)

    def _tools_of(self, link: ServerLink) -> list[UpstreamTool]:
        listed = sorted(link.tools or (), key=lambda tool: tool.name)
        names = [each.name for each in listed]
        offered = offered_among(names, link.name, link.config)
        # A server can drop a tool at any time, so this must not take the others away.
        if mistake := fault_in_hide(names, link.name, link.config.hide):
            log.error("mcp_tools_all_reviewed", server=link.name, cause=mistake)
        tools: dict[str, UpstreamTool] = {}
        for each in listed:
            if each.name not in offered:
                continue
            try:
                tool = UpstreamTool(link, self._personal[link.name], each)
                if fault := fault_of(each):
                    raise ConfigurationError(f"Tool {tool.name!r}: {fault}")
                tool.requires_review |= bool(mistake)
                tool._check_definition()
                if tools.setdefault(tool.name, tool) is not tool:
                    raise ConfigurationError(f"Two tools would be named {tool.name}")
            except ConfigurationError as error:
                log.warning("mcp_tool_skipped", server=link.name, cause=str(error))
        return list(tools.values())


def _token_to_list(server: Server, token_of: TokenOf) -> Token | None:
    """The session that has this token only ever lists tools."""
    user, connection = server.list_as, server.connection
    if not (user and connection):
        return None

    async def token() -> str:
        if found := await token_of(user, connection):
            return found
        raise NotAuthorized(f"{user}, who lists its tools, has not connected {connection}")

    return token


def _why_unlisted(link: ServerLink) -> str:
    start = f"The tools of the MCP server {link.name} are not known"
    if link.refusal is None:
        return f"The MCP server {link.name} has not answered yet, so its tools are not known"
    if link.config.list_as:
        return f"{start} until the user in its `list_as` has connected"
    key = "list_as" if link.config.connection else "headers"
    return f"{start}, since it wants a sign-in; an admin must check its `{key}`"
