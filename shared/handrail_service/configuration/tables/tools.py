"""The tables that bring tools."""

import os
import re
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from handrail_service.configuration.settings import Duration, url_of
from handrail_service.configuration.tables.base import Expanded, Section, expand_variables


def check_header(value: str) -> str:
    if not (value.isascii() and value.isprintable()) or value != value.strip():
        raise ValueError("holds characters that no header can carry")
    return value


def _check_header_name(name: str) -> str:
    if not is_header_name(name):
        raise ValueError("is not the name of a header")
    return name


def is_header_name(name: str) -> bool:
    return bool(re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII))


def with_home(text: str) -> str:
    """As a shell reads `~` and `~/notes`."""
    return os.path.expanduser(text) if text.partition("/")[0] == "~" else text  # noqa: PTH111


def _expand_value(text: str) -> str:
    if bare := re.fullmatch(r"(?:\w+ )?\$([A-Z_][A-Z0-9_]*)", text):
        raise ValueError(f"write the variable as ${{{bare[1]}}}")
    return expand_variables(with_home(text))


def _expand_argument(text: str, info: ValidationInfo) -> str:
    """The program's own `env` comes before the runner's."""
    own: dict[str, str] = info.data.get("env", {})
    return re.sub(
        r"\$\{(\w+)\}",
        lambda found: own[found[1]] if found[1] in own else expand_variables(found[0]),
        with_home(text),
    )


Value = Annotated[str, AfterValidator(_expand_value)]
Argument = Annotated[str, AfterValidator(_expand_argument)]
HeaderName = Annotated[str, AfterValidator(_check_header_name)]
Url = Annotated[Expanded, url_of("http", "https")]


class Terms(Section):
    """On which another system's tools are offered. The globs are of its own names for them."""

    headers: dict[HeaderName, Annotated[Value, AfterValidator(check_header)]] = {}
    connection: str | None = None
    only: list[str] = ["*"]
    hide: list[str] = []
    unreviewed: list[str] = []
    read_only: list[str] = []
    required_groups: list[str] = []
    timeout: Duration | None = None

    def allow_lists(self) -> list[list[str]]:
        """A tool is offered only if a glob in each of them matches it."""
        return [self.only]

    def deny_list(self) -> list[str]:
        return self.hide


class McpTable(Terms):
    """A whole server, or the terms for one that a file in `mcp_json` describes."""

    env: dict[str, Value] = {}
    command: Annotated[list[Argument], Field(min_length=1)] | None = None
    url: Url | None = None
    list_as: str | None = None


class OpenApiTable(Terms):
    """A REST service, and the document that describes it."""

    spec: Annotated[Value, Field(min_length=1)]
    url: Url
