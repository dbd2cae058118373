"""The MCP servers of `handrail.toml` and its JSON files, and the names that their tools get."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BeforeValidator

from handrail.errors import ConfigurationError
from handrail_service.configuration.file import ConfigFile
from handrail_service.configuration.tables.tools import McpTable
from handrail_tools.mcp_servers.json_file import Listing, listings_in

MAX_SERVER_NAME_LENGTH = 32
MAX_NAME_LENGTH = 64
SEPARATOR = "__"

Paths = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Server(McpTable):
    """A table, and what a JSON file adds to it."""

    folder: Path
    sse: bool = False
    """It speaks HTTP with SSE, the transport that came before Streamable HTTP."""


def read_servers(config: ConfigFile) -> dict[str, Server]:
    folder = config.path.resolve().parent
    tables = config.section("mcp", dict[str, McpTable], {})
    listings = [
        listing
        for file in config.section("mcp_json", Paths, [])
        for listing in listings_in(folder / file)
    ]
    in_use = _by_name(each for each in listings if not each.is_turned_off)
    turned_off = {_server_name(each.name) for each in listings if each.is_turned_off}
    servers = {}
    for name, listing in in_use.items():
        table = tables.pop(name, None) or tables.pop(listing.name, None) or McpTable()
        servers[name] = _checked(_combined(listing, table, folder), str(listing))
    hint = f", or name a server of `mcp_json`: {', '.join(in_use)}" if in_use else ""
    for name, table in tables.items():
        place = f"{config.path}: mcp.{name}"
        if _server_name(name) in turned_off - in_use.keys() and not (table.command or table.url):
            continue
        if name != _server_name(name):
            rule = "a name is up to 32 letters, digits and hyphens, with single `_` between"
            raise ConfigurationError(f"{place}: {rule}")
        servers[name] = _checked(Server.model_construct(**dict(table), folder=folder), place, hint)
    return servers


def _by_name(listings: Iterable[Listing]) -> dict[str, Listing]:
    named: dict[str, Listing] = {}
    for listing in listings:
        name = _server_name(listing.name)
        if (other := named.setdefault(name, listing)) is not listing:
            raise ConfigurationError(f"{listing} and {other} would both be named {name}")
    return named


def _combined(listing: Listing, table: McpTable, folder: Path) -> Server:
    """The table has the last word, so it can replace a README's placeholder for a secret."""
    entry = listing.entry(folder, replaced=[*table.env, *table.headers])
    url = table.url or entry.url
    fields: dict[str, Any] = dict(table) | {
        "command": table.command or (entry.command and [entry.command, *entry.args]),
        "env": entry.env | table.env,
        "url": url,
        "headers": entry.headers | table.headers,
        "folder": folder / entry.cwd,
        "sse": entry.type == "sse" if entry.type else urlsplit(url or "").path.endswith("/sse"),
    }
    # Validating again would expand whatever looks like a variable inside a secret.
    return Server.model_construct(**fields)


def _checked(server: Server, place: str, hint: str = "") -> Server:
    if (server.command is None) == (server.url is None):
        raise ConfigurationError(f"{place}: give exactly one of `command` and `url`{hint}")
    if server.headers and server.command:
        raise ConfigurationError(f"{place}: `headers` goes with `url`; a `command` takes `env`")
    if server.env and server.url:
        raise ConfigurationError(f"{place}: `env` goes with `command`; a `url` takes `headers`")
    return server


def _server_name(name: str) -> str:
    # With no `__` inside and no `_` last, two servers' tools can never share a name.
    legal = re.sub(r"[^a-zA-Z0-9-]+", "_", name).strip("_")
    if 0 < len(legal) <= MAX_SERVER_NAME_LENGTH:
        return legal
    return f"{legal[: MAX_SERVER_NAME_LENGTH - 9].rstrip('_') or 'mcp'}_{_hash_of(name)}"


def public_name(server: str, tool: str) -> str:
    """A name that every provider accepts. It depends on no other tool, so it never changes."""
    name = f"{server}{SEPARATOR}{tool}"
    legal = re.sub(r"[^a-zA-Z0-9_-]", "_", name)
    if legal == name and len(name) <= MAX_NAME_LENGTH:
        return name
    suffix = "_" + _hash_of(tool)
    return legal[: MAX_NAME_LENGTH - len(suffix)] + suffix


def _hash_of(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:8]
