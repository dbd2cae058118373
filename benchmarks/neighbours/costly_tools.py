"""The tools that a costly caller misuses."""

import asyncio
import os
from typing import Any

from handrail.models import ChatSession, ToolResponseBase
from handrail.tools import BaseTool, tool


class Label(BaseTool):
    name = "label"
    description = "Check a word and some lines against a JSON Schema."
    read_only = True
    parameters: dict[str, Any] = {
        "type": "object",
        "properties": {
            "word": {"type": "string", "pattern": "^(a+)+$"},
            "distinct": {"type": "array", "uniqueItems": True},
            "lines": {
                "type": "array",
                "items": {
                    "type": "object",
                    "properties": {"item": {"type": "string"}, "count": {"type": "integer"}},
                    "required": ["item", "count"],
                },
            },
        },
    }

    async def _execute(
        self, user_id: str | None, session: ChatSession, **kwargs: Any
    ) -> ToolResponseBase:
        return ToolResponseBase(type="result", message="Checked")


@tool(read_only=True)
async def linger(seconds: float) -> None:
    """Hold a slot."""
    await asyncio.sleep(seconds)


@tool
async def crash() -> None:
    """End the process at once, as a fault in a native library would."""
    os._exit(1)


@tool(requires_review=True)
async def publish(text: str) -> int:
    """Wait for a review."""
    return len(text)
