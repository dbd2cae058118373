"""The tool under test. Its effect is a line in a file that outlives the process."""

import asyncio
import json
import os

from handrail.tools import tool


@tool()
async def refund(order: str, amount: int, currency: str = "EUR") -> str:
    """Refund an order."""
    seconds = float(os.environ["CHAOS_TOOL_SECONDS"])
    await asyncio.sleep(seconds)
    await asyncio.to_thread(_pay, {"order": order, "amount": amount, "currency": currency})
    await asyncio.sleep(seconds)
    return "Refunded"


def _pay(arguments):
    with open(os.environ["CHAOS_LEDGER"], "ab", buffering=0) as ledger:  # noqa: PTH123
        ledger.write(json.dumps(arguments).encode() + b"\n")
        os.fsync(ledger.fileno())
