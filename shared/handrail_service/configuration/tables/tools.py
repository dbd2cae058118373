"""The tables that bring tools."""

from typing import Annotated

from pydantic import AfterValidator, Field

from handrail_service.configuration.settings import Duration, url_of
from handrail_service.configuration.tables.base import Expanded, Section


def check_header(value: str) -> str:
    if not (value.isascii() and value.isprintable()) or value != value.strip():
        raise ValueError("holds characters that no header can carry")
    return value


class McpTable(Section):
    """A whole server, or the terms for one that a file in `mcp_json` describes."""

    command: Annotated[list[Expanded], Field(min_length=1)] | None = None
    env: dict[str, Expanded] = {}
    url: Annotated[Expanded, url_of("http", "https")] | None = None
    headers: dict[str, Annotated[Expanded, AfterValidator(check_header)]] = {}
    unreviewed: list[str] = []
    read_only: list[str] = []
    required_groups: list[str] = []
    timeout: Duration | None = None
