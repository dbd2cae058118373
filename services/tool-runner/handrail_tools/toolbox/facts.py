"""Looking up a tool's facts as a read-only tool of its own, so that the same limits hold."""

from typing import Any

from handrail.tools import BaseTool, ToolContext
from handrail.tools.arguments import Arguments
from handrail.tools.results import Output
from handrail_service.process.concealment import concealed
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.checks import RemoteTool
from handrail_tools.toolbox.dispatch import time_limit

# Facts travel in the request for a review, which must also hold the arguments and their schema.
SHARE_OF_A_BODY = 4


def max_facts_bytes(settings: ToolsSettings) -> int:
    return int(min(settings.max_tool_output_bytes, settings.max_body_bytes // SHARE_OF_A_BODY))


class Lookup(BaseTool):
    """One look-up. Once it has been dispatched, it has `facts`, or `is_refused`, or has failed."""

    read_only = True
    timeout: float

    def __init__(self, tool: BaseTool, settings: ToolsSettings, most_seconds: float) -> None:
        assert isinstance(tool, RemoteTool), "only a Python tool has facts"
        self.name, self.place = tool.name, tool.place
        self.timeout = min(time_limit(tool, settings), settings.tool_timeout, most_seconds)
        self.facts: dict[str, Any] | None = None
        self.is_refused = False
        self._tool = tool

    @property
    def _needs_thread(self) -> bool:
        return self._tool.facts_need_thread

    async def _outcome_of(
        self, arguments: Arguments, context: ToolContext, expose: bool = False
    ) -> tuple[Output, bool]:
        output, success = await self._tool.look_up(arguments, context, self.timeout)
        self.is_refused = output.pop("is_refused", False) and not context.cancelled
        self.facts = concealed(output.pop("facts", None))
        return output, success
