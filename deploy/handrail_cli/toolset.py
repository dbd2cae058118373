"""The tools of a `handrail.toml`, as far as a command can know them."""

import asyncio
import contextlib
import sys
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any

from handrail import environment
from handrail.errors import ConfigurationError, HandrailError
from handrail.tools import BaseTool, ToolsClient
from handrail_service.configuration.file import ConfigFile
from handrail_service.configuration.tables.tools import McpTable
from handrail_tools.connections.config import read_connections
from handrail_tools.mcp_servers.config import read_servers, resources_of
from handrail_tools.policies.gaps import Gap, gaps_in, server_of
from handrail_tools.policies.rules import Rules
from handrail_tools.python_tools.loading import load_tools
from handrail_tools.rest_services.services import load_services
from handrail_tools.toolbox.outside import SEPARATOR

SECONDS_TO_LIST = 10


class _ListedTool(BaseTool):
    """A tool of an MCP server, as the tool runner lists it."""

    _uses_execute = False

    def __init__(self, definition: dict[str, Any], server: McpTable) -> None:
        self.name = definition["name"]
        self.parameters = definition["parameters"]
        own_name = self.name.partition(SEPARATOR)[2]
        self.requires_review = not any(fnmatchcase(own_name, glob) for glob in server.unreviewed)


class Toolset:
    def __init__(self, file: ConfigFile) -> None:
        """Imports the Python tools, as the tool runner does."""
        self.tools: dict[str, BaseTool] = {}
        self.failures: list[str] = []
        """Why some tools are missing."""
        self.left_out: list[str] = []
        """The operations of REST services that cannot be offered, each with its cause."""
        self._outlines = Rules.read(file).outlines
        self._servers: Mapping[str, McpTable] = {}
        # A file of tools may print as it loads, and --json owns standard output.
        with self._noting_failure(), contextlib.redirect_stdout(sys.stderr):
            for tool in chain.from_iterable(load_tools(file).values()):
                tool._check_definition()
                self.tools[tool.name] = tool
        with self._noting_failure():
            for service in load_services(file):
                self.tools |= {tool.name: tool for tool in service.tools}
                self.left_out += [
                    f"openapi.{service.service.name}: {name} is left out, since {cause}"
                    for name, cause in service.left_out
                ]
        with self._noting_failure():
            self._servers = read_servers(file)
            read_connections(file)
            resources_of(file)

    async def list_servers(self) -> None:
        """Add the MCP servers' tools, if a tool runner lists them. No server is started."""
        for definition in await _listed_by_the_runner() if self._servers else []:
            if server := server_of(definition["name"], self._servers):
                self.tools[definition["name"]] = _ListedTool(definition, self._servers[server])

    def gaps(self) -> list[Gap]:
        parameters = {name: tool.parameters for name, tool in self.tools.items()}
        return gaps_in(self._outlines, parameters, self._servers)

    def unlisted_servers(self) -> list[str]:
        listed = {server_of(name, self._servers) for name in self.tools}
        return [server for server in self._servers if server not in listed]

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except ConfigurationError as error:
            self.failures.append(str(error))


async def _listed_by_the_runner() -> list[dict[str, Any]]:
    """Only the service key is shown every tool, and a part of a list would raise false alarms."""
    try:
        key = environment.split_list(environment.require("HANDRAIL_SERVICE_KEY"))[0]
        async with asyncio.timeout(SECONDS_TO_LIST), ToolsClient(token=key, retry_for=0) as client:
            return [each["function"] for each in await client.list_tools()]
    except (HandrailError, TimeoutError):
        return []
