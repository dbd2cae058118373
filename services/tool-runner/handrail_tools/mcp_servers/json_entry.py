"""What a JSON file may say of one MCP server, in the spellings of the common clients."""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from handrail_service.configuration.settings import url_of
from handrail_service.configuration.tables.base import Section
from handrail_service.configuration.tables.tools import HeaderName, check_header
from handrail_tools.mcp_servers.json_variables import Variables

ADDRESSES = ("url", "serverUrl", "httpUrl")
_IGNORED = {
    # Only handrail.toml excuses a tool from review, and clients disagree on a time-out's unit.
    *("autoApprove", "autoapprove", "alwaysAllow", "trust"),
    *("timeout", "initTimeout", "networkTimeout", "startup_timeout_sec", "tool_timeout_sec"),
    # These are for a client's own screens.
    *("id", "name", "displayName", "title", "description", "icon", "icons", "metadata"),
    *("source", "gallery", "version", "dev", "watchPaths", "alwaysLoad"),
}


def is_remark(key: str) -> bool:
    """Whether it is one of the keys that people use for comments, since JSON has none."""
    return key.startswith(("_", "$", "//", "#")) or key in ("comment", "note", "notes")


def _variables(info: ValidationInfo) -> Variables:
    assert isinstance(info.context, Variables)
    return info.context


Written = Annotated[
    str, BeforeValidator(lambda value: json.dumps(value) if isinstance(value, bool) else value)
]
Text = Annotated[Written, AfterValidator(lambda text, info: _variables(info).expand(text))]
# Gemini CLI allows `name(arguments)`, and reads only the name.
ToolName = Annotated[str, AfterValidator(lambda name: name.partition("(")[0])]
Transport = Annotated[
    Literal["stdio", "local", "http", "streamablehttp", "remote", "sse"],
    BeforeValidator(lambda name: re.sub("[-_]", "", str(name)).lower()),
]


class Entry(Section):
    """One server. Validate it with `Variables` as the context."""

    # It is read first, since the other keys can use it.
    env: dict[str, Written] = {}
    command: Annotated[Text, Field(min_length=1)] | None = None
    args: list[Written] = []
    cwd: Text = "."
    url: Annotated[Text, url_of("http", "https")] | None = Field(
        None, validation_alias=AliasChoices(*ADDRESSES)
    )
    headers: dict[HeaderName, Annotated[Text, AfterValidator(check_header)]] = {}
    type: Transport | None = Field(
        None, validation_alias=AliasChoices("type", "transport", "transportType")
    )
    tools: list[ToolName] = ["*"]
    includeTools: list[ToolName] = ["*"]
    excludeTools: list[ToolName] = []
    disabledTools: list[ToolName] = []
    disabled: Literal[False] = False
    enabled: Literal[True] = True

    @model_validator(mode="before")
    @classmethod
    def _without_other_clients_keys(cls, entry: dict[str, Any]) -> dict[str, Any]:
        return {
            key: value
            for key, value in entry.items()
            if key not in _IGNORED and not is_remark(key) and value is not None
        }

    @field_validator("env")
    @classmethod
    def _expand_env(cls, env: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        return _variables(info).add(env)

    @field_validator("args")
    @classmethod
    def _expand_args(cls, args: list[str], info: ValidationInfo) -> list[str]:
        is_shell = re.search(r"\b(ba|da|z|fi)?sh$", info.data.get("command") or "") or any(
            re.fullmatch(r"(/.*/)?(ba|da|z|fi)?sh", each) for each in args
        )
        return [
            _variables(info).expand(text, bool(is_shell and re.fullmatch(r"-[a-z]*c", before)))
            for before, text in zip(["", *args], args, strict=False)
        ]

    @model_validator(mode="after")
    def _has_what_its_type_needs(self) -> Self:
        needed = "command" if self.type in ("stdio", "local") else "url"
        if self.type and getattr(self, needed) is None:
            raise ValueError(f"a server of that `type` needs a `{needed}`")
        return self
