"""Tools that put what they are given into their facts, progress, results and errors."""

import asyncio
import json
from pathlib import Path

from handrail.tools import OutcomeUnknown, ToolContext, ToolError, tool


def _effect(name):
    with Path("effects").open("a") as ledger:
        print(json.dumps({"tool": name}), file=ledger)


def _is_released():
    return Path("released").exists()


@tool(requires_review=True)
async def refund(context: ToolContext, amount: int, note: str = "", customer: str = ""):
    _effect("refund")
    context.report_progress(note.replace("argument", "progress"), done=1, total=2)
    return note.replace("argument", "result")


@refund.facts
def refund_facts(note):
    return {"address": note.replace("argument", "fact")}


@tool
async def send(text: str = ""):
    _effect("send")
    return text.replace("unreviewed", "sent")


@tool
async def fail(text: str):
    raise ToolError(text.replace("argument", "error"))


@tool(requires_review=True)
async def lose(text: str = ""):
    _effect("lose")
    raise OutcomeUnknown(text.replace("argument", "doubt"))


@tool(requires_review=True, is_long_running=True)
async def export(text: str = ""):
    _effect("export")
    while not _is_released():  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    return text
