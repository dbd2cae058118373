"""What a JSON file may say of one MCP server, in the spellings of the common clients."""

import json
import os
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    ValidationInfo,
    model_validator,
)

from handrail_service.configuration.settings import url_of
from handrail_service.configuration.tables.base import Section, expand_variables
from handrail_service.configuration.tables.tools import check_header

ADDRESSES = ("url", "serverUrl", "httpUrl")
# Only handrail.toml excuses a tool from review, and clients disagree on a time-out's unit.
_IGNORED = {"autoApprove", "alwaysAllow", "trust", "timeout", "name", "description", "source"}
_TOOL_FILTERS = {"tools": ["*"], "includeTools": ["*"], "excludeTools": [], "disabledTools": []}


def _expand(text: str, info: ValidationInfo) -> str:
    """Expand `${NAME}`, and the ways in which other clients write a variable."""

    def value_of(match: re.Match[str]) -> str:
        name, has_default, default = match[1].removeprefix("env:").partition(":-")
        if name == "workspaceFolder":
            return str(info.context)
        if name == "userHome":
            name = "HOME"
        if name.startswith("input:"):
            name = re.sub(r"\W", "_", name.removeprefix("input:")).upper()
        if has_default and not (os.environ.get(name) or os.environ.get(f"{name}_FILE")):
            return default
        return expand_variables(f"${{{name}}}") if re.fullmatch(r"\w+", name) else match[0]

    return re.sub(r"\$\{([^{}]+)\}", value_of, text)


Text = Annotated[
    str,
    BeforeValidator(lambda value: json.dumps(value) if isinstance(value, bool) else value),
    AfterValidator(_expand),
]
Transport = Annotated[
    Literal["stdio", "local", "http", "streamablehttp", "remote", "sse"],
    BeforeValidator(lambda name: re.sub("[-_]", "", str(name)).lower()),
]


class Entry(Section):
    """One server. Validate it with the folder of `handrail.toml` as the context."""

    command: Annotated[Text, Field(min_length=1)] | None = None
    args: list[Text] = []
    env: dict[str, Text] = {}
    cwd: Text = "."
    url: Annotated[Text, url_of("http", "https")] | None = Field(
        None, validation_alias=AliasChoices(*ADDRESSES)
    )
    headers: dict[str, Annotated[Text, AfterValidator(check_header)]] = {}
    type: Transport | None = Field(
        None, validation_alias=AliasChoices("type", "transport", "transportType")
    )
    disabled: Literal[False] = False
    enabled: Literal[True] = True

    @model_validator(mode="before")
    @classmethod
    def _without_other_clients_keys(cls, entry: dict[str, Any]) -> dict[str, Any]:
        for key, everything in _TOOL_FILTERS.items():
            if entry.get(key) not in (None, everything):
                raise ValueError(f'`{key}` hides no tool here; use a policy with action = "deny"')
        ignored = _IGNORED | _TOOL_FILTERS.keys()
        return {key: v for key, v in entry.items() if key not in ignored and v is not None}

    @model_validator(mode="after")
    def _has_what_its_type_needs(self) -> Self:
        needed = "command" if self.type in ("stdio", "local") else "url"
        if self.type and getattr(self, needed) is None:
            raise ValueError(f"a server of that `type` needs a `{needed}`")
        return self
