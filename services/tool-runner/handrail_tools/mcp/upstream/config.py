"""The `[mcp.NAME]` tables of `handrail.toml`, and the names that their tools get."""

import hashlib
import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from handrail.service.config_file import ConfigFile, Expanded, Section
from handrail.service.settings import Duration, url_of

MAX_NAME_LENGTH = 64
SEPARATOR = "__"


def _check_server_name(name: str) -> str:
    # With no `__` inside and no `_` last, two servers' tools can never share a name.
    if len(name) > 32 or not re.fullmatch(r"[a-zA-Z0-9-]+(_[a-zA-Z0-9-]+)*", name):
        raise ValueError("a name is up to 32 letters, digits and hyphens, with single `_` between")
    return name


def _check_header(value: str) -> str:
    if not (value.isascii() and value.isprintable()) or value != value.strip():
        raise ValueError("holds characters that no header can carry")
    return value


class ServerConfig(Section):
    command: Annotated[list[Expanded], Field(min_length=1)] | None = None
    env: dict[str, Expanded] = {}
    url: Annotated[Expanded, url_of("http", "https")] | None = None
    headers: dict[str, Annotated[Expanded, AfterValidator(_check_header)]] = {}
    unreviewed: list[str] = []
    read_only: list[str] = []
    required_groups: list[str] = []
    timeout: Duration | None = None

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give exactly one of `command` and `url`")
        if self.headers and self.command:
            raise ValueError("`headers` goes with `url`; a `command` takes `env`")
        if self.env and self.url:
            raise ValueError("`env` goes with `command`; a `url` takes `headers`")
        return self


ServerName = Annotated[str, AfterValidator(_check_server_name)]


def read_servers(config: ConfigFile) -> dict[str, ServerConfig]:
    return config.section("mcp", dict[ServerName, ServerConfig], {})


def public_name(server: str, tool: str) -> str:
    """A name that every provider accepts. It depends on no other tool, so it never changes."""
    name = f"{server}{SEPARATOR}{tool}"
    legal = re.sub(r"[^a-zA-Z0-9_-]", "_", name)
    if legal == name and len(name) <= MAX_NAME_LENGTH:
        return name
    suffix = "_" + hashlib.sha256(tool.encode()).hexdigest()[:8]
    return legal[: MAX_NAME_LENGTH - len(suffix)] + suffix
