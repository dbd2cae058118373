"""Writing tools for the tool runner, and calling them."""

from typing import TYPE_CHECKING

from handrail.tools.base import BaseTool
from handrail.tools.context import ToolContext
from handrail.tools.function import tool
from handrail.tools.results import OutcomeUnknown, ToolError

__all__ = ["BaseTool", "OutcomeUnknown", "ToolContext", "ToolError", "ToolsClient", "tool"]

if TYPE_CHECKING:
    from handrail.tools.client import ToolsClient
else:

    def __getattr__(name: str) -> object:
        """A worker has no use for an HTTP client, which is slow to import."""
        if name != "ToolsClient":
            raise AttributeError(f"module 'handrail.tools' has no attribute {name!r}")
        from handrail.tools.client import ToolsClient

        return ToolsClient
