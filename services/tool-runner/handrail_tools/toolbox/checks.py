"""Checking arguments wherever the tool is. A Python tool's types are code, so its worker does."""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

from handrail import jsontext
from handrail.tools import BaseTool, ToolContext
from handrail.tools.arguments import Arguments
from handrail.tools.results import Output
from handrail_service.process.fairness import off_the_loop
from handrail_tools.toolbox.edits import Edit, completed


class RemoteTool(BaseTool, ABC):
    """Stands in for a tool whose code is in another process."""

    place: str
    """The name of that process. Each has its own threads."""
    facts_need_thread = False

    @abstractmethod
    async def check(self, given: dict[str, Any], for_review: bool) -> Arguments: ...

    @abstractmethod
    async def complete(self, edit: dict[str, Any]) -> Edit | str: ...

    @abstractmethod
    async def look_up(
        self, arguments: Arguments, context: ToolContext, seconds: float
    ) -> tuple[Output, bool]:
        """As `_outcome_of`. The output has the `facts`, or says that it `is_refused`, or failed."""


async def check_arguments(
    tool: BaseTool, given: dict[str, Any], for_review: bool = False
) -> Arguments:
    """Raises what the tool's validation does, or `Unavailable` if its worker does not answer.

    Ask the answer's `are` only about `given`, or about `given` with the answer's `data` added.
    """
    if isinstance(tool, RemoteTool):
        return await tool.check(given, for_review)
    return await off_the_loop(weight_for(tool, given), partial(checked, tool, given, for_review))


async def complete_edit(tool: BaseTool, edit: dict[str, Any]) -> Edit | str:
    """The edit as the tool would complete it, or why it could not run. Raises `Unavailable`."""
    if isinstance(tool, RemoteTool):
        return await tool.complete(edit)
    return await off_the_loop(weight_for(tool, edit), partial(completed, tool, edit))


def checked(tool: BaseTool, given: dict[str, Any], for_review: bool) -> Arguments:
    arguments = tool._validate_arguments(given)
    if for_review:
        tool._check_reviewable(arguments)
    return arguments


def weight_for(tool: BaseTool, arguments: object) -> float:
    """About how many bytes' work it is to check these arguments."""
    per_byte = tool._work_per_byte
    return per_byte if per_byte == math.inf else per_byte * len(jsontext.dumps(arguments))
