"""Writing tools for the tool runner, and calling them."""

from handrail.tools.base import BaseTool
from handrail.tools.client import ToolsClient
from handrail.tools.context import ToolContext
from handrail.tools.function import tool
from handrail.tools.results import OutcomeUnknown, ToolError

__all__ = ["BaseTool", "OutcomeUnknown", "ToolContext", "ToolError", "ToolsClient", "tool"]
