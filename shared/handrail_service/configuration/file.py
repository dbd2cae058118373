"""Reading `handrail.toml`. Each service checks every key, and the values that it uses."""

import os
import re
import tomllib
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from handrail import errors
from handrail.errors import ConfigurationError
from handrail_service.configuration.tables.base import Section
from handrail_service.configuration.tables.connections import ConnectionTable
from handrail_service.configuration.tables.messages import MessagesTable, SlackTable, WebhookTable
from handrail_service.configuration.tables.policies import (
    ExampleTable,
    MarkTable,
    PolicyTable,
    TotalTable,
)
from handrail_service.configuration.tables.tools import McpTable, OpenApiTable

TABLES: dict[str, type[Section]] = {
    "policy": PolicyTable,
    "total": TotalTable,
    "mark": MarkTable,
    "example": ExampleTable,
    "webhook": WebhookTable,
    "messages": MessagesTable,
    "slack": SlackTable,
    "mcp": McpTable,
    "openapi": OpenApiTable,
    "connection": ConnectionTable,
}
_SINGLE = ("messages", "slack")
DEFAULT_PATH = Path("handrail.toml")
TOP_KEYS = ("tools", "public_tools", "mcp_json")
SECTIONS = (*TOP_KEYS, *TABLES)
READ_ONCE = ("tools", "mcp_json", "mcp", "openapi", "connection", *_SINGLE)
MAX_BYTES = 1024**2
_ADVICE_FOR_JSON = '. Put JSON in a file of its own, and name it here: mcp_json = "mcp.json"'
_ADVICE_FOR_TOP_KEY = "To apply to the whole file, this key must stand above the first table"
_NOT_A_LIST = [("list_type", ())]

T = TypeVar("T")


@dataclass(frozen=True)
class ConfigFile:
    path: Path = DEFAULT_PATH
    sections: dict[str, Any] = field(default_factory=dict, repr=False)
    is_missing: bool = False

    @property
    def folder(self) -> Path:
        """Where the relative paths in it start."""
        return self.path.resolve().parent

    @staticmethod
    def is_missing_at(path: Path | None) -> bool:
        """A path that was given, or a link that leads nowhere, is an error to `read` instead."""
        return path is None and not os.path.lexists(DEFAULT_PATH)

    @classmethod
    def read(cls, path: Path | None) -> "ConfigFile":
        """Read `path`; with none, `./handrail.toml` if it exists."""
        if cls.is_missing_at(path):
            return cls(is_missing=True)
        path = path or DEFAULT_PATH
        text = read_text(path)
        try:
            sections = tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            advice = _ADVICE_FOR_JSON if '"mcpServers"' in text else _odd_character(text, error)
            raise ConfigurationError(f"Cannot read {path}: {error}{advice}") from None
        if unknown := [name for name in sections if name not in SECTIONS]:
            raise ConfigurationError(
                f"{path}: unknown key {unknown[0]!r}; the keys are {', '.join(SECTIONS)}"
            )
        for name, shape in TABLES.items():
            for place, table in tables_in(sections, name).items():
                _check_keys(f"{path}: {place}", table, list(shape.model_fields))
        return cls(path, sections)

    def read_again(self) -> "ConfigFile":
        """A file that has gone is an error, and not one without policies."""
        return self.read(self.path)

    def needs_restart_after(self, first: "ConfigFile") -> list[str]:
        """The changed keys that no reload puts in force."""
        return [key for key in READ_ONCE if self.sections.get(key) != first.sections.get(key)]

    def section(self, name: str, shape: type[T], default: T) -> T:
        if name not in self.sections:
            return default
        try:
            return TypeAdapter(shape).validate_python(self.sections[name])
        except ValidationError as error:
            found = errors.explain(error, name)
            if name in TABLES and [(e["type"], e["loc"]) for e in error.errors()] == _NOT_A_LIST:
                found += f"; start each with [[{name}]], in two pairs of brackets"
            raise ConfigurationError(f"{self.path}: {found}") from None


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigurationError(f"{path} is over {MAX_BYTES} bytes")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigurationError(f"{path} is not UTF-8; save it as UTF-8") from None
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"Cannot read {path}: {error}") from None


def _odd_character(text: str, error: Exception) -> str:
    """Text that was pasted has curly quotes and no-break spaces, which look like the plain ones."""
    if not (place := re.search(r"at line (\d+), column (\d+)", str(error))):
        return ""
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
    if found.isascii():
        return ""
    name = unicodedata.name(found, f"U+{ord(found):04X}")
    return f". The character there is {name}; type a plain one in its place"


def tables_in(sections: dict[str, Any], name: str) -> dict[str, dict[str, Any]]:
    """By their places in the file. Any other shape is for the section's own check to refuse."""
    section = sections.get(name)
    if name in _SINGLE:
        found = {name: section}
    elif isinstance(section, list):
        found = {f"{name}.{number}": table for number, table in enumerate(section)}
    elif isinstance(section, dict):
        found = {f"{name}.{key}": table for key, table in section.items()}
    else:
        found = {}
    return {place: table for place, table in found.items() if isinstance(table, dict)}


def _check_keys(where: str, table: dict[str, Any], keys: list[str]) -> None:
    if unknown := [key for key in table if key not in keys]:
        advice = f". {_ADVICE_FOR_TOP_KEY}" if unknown[0] in TOP_KEYS else ""
        raise ConfigurationError(
            f"{where}.{unknown[0]}: unknown key; the keys are {', '.join(keys)}{advice}"
        )
    # Tables such as `[example.data]` take any key, and would swallow this one.
    for key, value in table.items():
        for inner in value if isinstance(value, list) else [value]:
            if isinstance(inner, dict) and "public_tools" in inner:
                raise ConfigurationError(f"{where}.{key}.public_tools: {_ADVICE_FOR_TOP_KEY}")
