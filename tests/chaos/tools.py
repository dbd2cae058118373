"""The tools under test. Their effect is a line in a file that outlives the process."""

import asyncio
import json
import os
import time
from pathlib import Path

from handrail.tools import tool


@tool()
async def refund(order: str, amount: int, currency: str = "EUR") -> str:
    """Refund an order."""
    await _pay({"order": order, "amount": amount, "currency": currency})
    return "Refunded"


@tool()
async def payout(order: str, amount: int, account: str, note: str) -> str:
    """Pay into an account."""
    dispatch = {"order": order, "time": time.time(), "replica": os.environ["CHAOS_REPLICA"]}
    _append("dispatches.jsonl", dispatch, sync=False)
    await _pay({"order": order, "amount": amount, "account": account, "note": note})
    return f"Paid, with the note {note}"


async def _pay(arguments):
    seconds = float(os.environ["CHAOS_TOOL_SECONDS"])
    await asyncio.sleep(seconds)
    await asyncio.to_thread(_append, "ledger.jsonl", arguments, sync=True)
    await asyncio.sleep(seconds)


def _append(name, line, sync):
    with Path(os.environ["CHAOS_FOLDER"], name).open("ab", buffering=0) as file:
        file.write(json.dumps(line).encode() + b"\n")
        if sync:
            os.fsync(file.fileno())
