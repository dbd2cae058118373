"""The JSON that MCP servers' READMEs print and that other clients keep, read as it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import json5
from pydantic import ValidationError

from handrail.errors import ConfigurationError, explain
from handrail_service.configuration.file import read_text
from handrail_service.configuration.tables.tools import McpTable
from handrail_tools.mcp_servers.json_entry import ADDRESSES, Entry, is_remark
from handrail_tools.mcp_servers.json_variables import Variables

_LISTS_OF_SERVERS = ("mcpServers", "servers", "context_servers", "mcp")
_COMMENT_OR_STRING = re.compile(r'//.*|/\*[\s\S]*?\*/|"(?P<text>(?:[^"\\\n]|\\.)*)"')


@dataclass(frozen=True)
class Listing:
    """One server of a file, not yet checked."""

    path: Path
    keys: tuple[str, ...]
    written: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        return f"{self.path}: {'.'.join(self.keys)}" if self.keys else str(self.path)

    @property
    def name(self) -> str:
        return self.keys[-1] if self.keys else self.path.stem

    @property
    def is_turned_off(self) -> bool:
        return self.written.get("disabled") is True or self.written.get("enabled") is False

    def entry(self, variables: Variables, table: McpTable) -> Entry:
        """Check it, less the variables and headers that `table` replaces, which may be unusable."""
        written = dict(self.written)
        dropped = {name.lower() for name in (*table.env, *table.headers)}
        if table.connection:
            dropped.add("authorization")
        for key in ("env", "headers"):
            if isinstance(values := written.get(key), dict):
                written[key] = {
                    name: value
                    for name, value in values.items()
                    if name.lower() not in dropped and value is not None
                }
        try:
            return Entry.model_validate(written, context=variables)
        except ValidationError as error:
            raise ConfigurationError(f"{self.path}: {explain(error, *self.keys)}") from None


def listings_in(path: Path) -> Iterator[Listing]:
    return _listings(path, (), _parse(path))


def _listings(path: Path, keys: tuple[str, ...], block: Any) -> Iterator[Listing]:
    if not isinstance(block, dict):
        raise ConfigurationError(f"{path}: {'.'.join(keys) or 'the file'} must be a JSON object")
    is_list = len(keys) <= 2 and all(key in _LISTS_OF_SERVERS for key in keys)
    if not is_list or any(isinstance(block.get(key), str) for key in ("command", *ADDRESSES)):
        yield Listing(path, keys, block)
        return
    # Beside its list of servers, a client's file has settings of its own.
    may_hold_lists = keys in ((), ("mcp",))
    lists = [key for key in _LISTS_OF_SERVERS if may_hold_lists and key in block]
    for key in lists or block:
        is_setting = key == "inputs" or is_remark(key)
        if isinstance(block[key], dict) or not is_setting:
            yield from _listings(path, (*keys, key), block[key])


def _parse(path: Path) -> Any:
    text = read_text(path)
    # READMEs often print `"name": {...}` alone, to be pasted into a larger file.
    if re.match(r'(\s|//.*\n)*"', text):
        text = "{" + text + "\n}"
    try:
        _check_backslashes(text)
        return json5.loads(
            text, parse_int=_as_written, parse_float=_as_written, allow_duplicate_keys=False
        )
    except (ValueError, RecursionError) as error:
        fault = str(error).replace("<string>:", "on line ")
        advice = ". JSON has straight quotes, and no ``` lines" if "Unexpected" in fault else ""
        raise ConfigurationError(f"Cannot read {path}: {fault}{advice}") from None


def _as_written(number: str, base: int = 10) -> str:
    """A port in `args` or `env` reaches the server as it was written."""
    return number


def _check_backslashes(text: str) -> None:
    """JSON5 would silently drop the one in a pattern or a path, such as `\\d` or `C:\\Users`."""
    for found in _COMMENT_OR_STRING.finditer(text):
        if set(re.findall(r"\\(.)", found["text"] or "")) - set('"\\/bfnrtu'):
            line = text.count("\n", 0, found.start()) + 1
            raise ValueError(f"on line {line}, write each backslash twice")
