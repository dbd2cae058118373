"""The tools that the tests of formats and MCP call. A refund is a line in the file `refunds`.

Unlike those in runner_tools.py, each can be offered with a strict schema.
"""

import asyncio
from pathlib import Path

from handrail.tools import ToolContext, ToolError, tool


@tool(requires_review=True)
def refund(amount: int, reason: str = "none given", order: str = "") -> dict:
    """Refund an order."""
    with Path("refunds").open("a") as file:
        print(amount, file=file)
    return {"refunded": amount, "reason": reason}


@tool(read_only=True)
async def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


@tool(requires_auth=True, required_groups=["staff"], idempotent=True)
async def whoami(context: ToolContext) -> dict:
    """Say who calls."""
    return {"user": context.user_id, "session": context.session.session_id}


@tool(read_only=True)
async def out_of_stock() -> None:
    """Always fail."""
    raise ToolError("Nothing is left")


async def _count_until_released(context):
    context.report_progress("Counting", done=1, total=2)
    while not Path("release").exists():
        if Path("finish").exists():
            context.report_progress("Finishing", done=2, total=2)
        await asyncio.sleep(0.02)
    return "counted"


@tool(read_only=True)
async def count(context: ToolContext) -> str:
    """Report progress, and end once the file `release` exists."""
    return await _count_until_released(context)


@tool(is_long_running=True)
async def stocktake(context: ToolContext) -> str:
    """The same, in the background."""
    return await _count_until_released(context)
