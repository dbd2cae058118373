"""The MCP servers of `handrail.toml` and its JSON files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BeforeValidator

from handrail.errors import ConfigurationError
from handrail_service.configuration.file import ConfigFile
from handrail_service.configuration.tables.tools import McpTable, OpenApiTable
from handrail_tools.mcp_servers.json_file import Listing, listings_in
from handrail_tools.mcp_servers.json_variables import Variables
from handrail_tools.toolbox.outside import as_prefix, check_connection, check_prefix

Paths = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Server(McpTable):
    """A table, and what a JSON file adds to it."""

    folder: Path
    sse: bool = False
    """It speaks HTTP with SSE, the transport that came before Streamable HTTP."""
    filters: list[list[str]] = []
    """The file's own lists of tools to include. A tool must be in each."""
    excluded: list[str] = []
    """The file's own to leave out. Its client lets these name tools that are long gone."""

    def allow_lists(self) -> list[list[str]]:
        return [self.only, *self.filters]

    def deny_list(self) -> list[str]:
        return [*self.hide, *self.excluded]


def read_servers(config: ConfigFile) -> dict[str, Server]:
    folder = config.folder
    tables = config.section("mcp", dict[str, McpTable], {})
    listings = [
        listing
        for file in config.section("mcp_json", Paths, [])
        for listing in listings_in(folder / file)
    ]
    in_use = _by_name(each for each in listings if not each.is_turned_off)
    turned_off = {as_prefix(each.name) for each in listings if each.is_turned_off}
    servers = {}
    for name, listing in in_use.items():
        table = tables.pop(name, None) or tables.pop(listing.name, None) or McpTable()
        servers[name] = _checked(_combined(listing, table, folder), config, str(listing))
    hint = f", or name a server of `mcp_json`: {', '.join(in_use)}" if in_use else ""
    for name, table in tables.items():
        place = f"{config.path}: mcp.{name}"
        if as_prefix(name) in turned_off - in_use.keys() and not (table.command or table.url):
            continue
        check_prefix(name, place)
        server = Server.model_construct(**dict(table), folder=folder)
        servers[name] = _checked(server, config, place, hint)
    if shared := sorted(servers.keys() & config.sections.get("openapi", {})):
        raise ConfigurationError(f"{config.path}: openapi.{shared[0]} has an MCP server's name")
    return servers


def resources_of(config: ConfigFile) -> dict[str, str]:
    """By connection, the MCP server that its tokens are issued for. They may go nowhere else."""
    servers = read_servers(config).values()
    resources = {each.connection: each.url for each in servers if each.connection and each.url}
    services = config.section("openapi", dict[str, OpenApiTable], {}).values()
    tables: list[McpTable | OpenApiTable] = [*servers, *services]
    for each in tables:
        if each.connection in resources and resources[each.connection] != each.url:
            raise ConfigurationError(
                f"{config.path}: the tokens of connection.{each.connection} are for one MCP "
                "server, so give each other address a connection of its own"
            )
    return resources


def _by_name(listings: Iterable[Listing]) -> dict[str, Listing]:
    named: dict[str, Listing] = {}
    for listing in listings:
        name = as_prefix(listing.name)
        if (other := named.setdefault(name, listing)) is not listing:
            raise ConfigurationError(f"{listing} and {other} would both be named {name}")
    return named


def _combined(listing: Listing, table: McpTable, folder: Path) -> Server:
    """The table has the last word, so it can replace a README's placeholder for a secret."""
    variables = Variables(folder, dict(table.env))
    entry = listing.entry(variables, table)
    url, env = table.url or entry.url, entry.env | table.env
    fields: dict[str, Any] = dict(table) | {
        "command": table.command or (entry.command and [entry.command, *entry.args]),
        # A remote server's `env` can only fill in its address and headers.
        "env": {name: env[name] for name in env if not (url and name in variables.used)},
        "url": url,
        "headers": entry.headers | table.headers,
        "folder": folder / entry.cwd,
        "sse": entry.type == "sse" if entry.type else urlsplit(url or "").path.endswith("/sse"),
        "filters": [entry.tools, entry.includeTools],
        "excluded": [*entry.excludeTools, *entry.disabledTools],
    }
    # Validating again would expand whatever looks like a variable inside a secret.
    return Server.model_construct(**fields)


def _checked(server: Server, config: ConfigFile, place: str, hint: str = "") -> Server:
    if (server.command is None) == (server.url is None):
        raise ConfigurationError(f"{place}: give exactly one of `command` and `url`{hint}")
    if server.headers and server.command:
        raise ConfigurationError(f"{place}: `headers` goes with `url`; a `command` takes `env`")
    if server.env and server.url:
        raise ConfigurationError(f"{place}: `env` goes with `command`; a `url` takes `headers`")
    if server.list_as and not server.connection:
        raise ConfigurationError(f"{place}: `list_as` goes with `connection`")
    check_connection(server, server.url, config, place)
    return server
