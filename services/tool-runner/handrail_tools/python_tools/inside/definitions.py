"""All that the runner must know of a worker's tools to offer them."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from handrail import jsontext
from handrail.errors import ConfigurationError
from handrail.tools import BaseTool
from handrail_tools.python_tools.messages import Definition

_FLAGS = (
    *("requires_auth", "is_long_running", "requires_review", "read_only", "idempotent"),
    *("_needs_thread", "_has_facts"),
)
_VALUES = ("name", "description", "parameters", "version", "connection")
_LONGEST_TIMEOUT = 1e9  # JSON has no infinity.


def definitions_of(tools: list[BaseTool]) -> list[Definition]:
    """Raises `ConfigurationError` if one cannot be offered."""
    homes = defaultdict[int, list[str]](list)
    holders = {id(_holder_of(tool)) for tool in tools}
    for file, names in _modules():
        for held in holders.intersection(map(id, list(names.values()))):
            homes[held].append(file)
    return [_definition_of(tool, homes[id(_holder_of(tool))]) for tool in tools]


def files_in(folder: Path) -> list[str]:
    """Not those of a virtual environment that lies there."""
    start = f"{folder}/"
    return [file for file, _ in _modules() if file.startswith(start) and "-packages/" not in file]


def _definition_of(tool: BaseTool, homes: list[str]) -> Definition:
    tool._check_definition()
    attributes = {name: jsontext.plain(getattr(tool, name)) for name in _VALUES}
    attributes |= {name: bool(getattr(tool, name)) for name in _FLAGS}
    attributes["timeout"] = tool.timeout and min(tool.timeout, _LONGEST_TIMEOUT)
    attributes["required_groups"] = sorted(tool.required_groups)
    try:
        tool._check_reviewable()
    except ConfigurationError as fault:
        return Definition(attributes, str(fault), homes)
    attributes["facts_need_thread"] = tool._has_facts and tool._fact_finder().needs_thread
    return Definition(attributes, None, homes)


def _holder_of(tool: BaseTool) -> object:
    """What a module has a name for: the tool, or the object whose method it is."""
    return getattr(getattr(tool, "_function", None), "__self__", tool)


def _modules() -> Iterator[tuple[str, dict[str, Any]]]:
    for module in list(sys.modules.values()):
        # A lazy module would load if it were asked for an attribute.
        if issubclass(type(module), ModuleType):
            names = object.__getattribute__(module, "__dict__")
            if isinstance(file := names.get("__file__"), str):
                yield file, names
