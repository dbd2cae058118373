"""What every tool does. Its effect is a line in a file that outlives the process."""

import asyncio
import json
import os
import signal
import time
from pathlib import Path

from handrail.tools import ToolError

REPLICA = os.environ["CHAOS_REPLICA"]
# Each deploy changes it. The release has none.
EDITION = os.environ.get("CHAOS_EDITION")
# By the order's number. The release would record a late answer as a failure, so it gets none.
FAILURES = {5: "declined", 11: "answered late", 12: "answered late"}


async def take_effect(arguments, **facts):
    order, seconds = arguments["order"], float(os.environ["CHAOS_TOOL_SECONDS"])
    fails = arguments.get("crashes") or (EDITION and FAILURES.get(int(order.split("-")[1]) % 17))
    _append("dispatches.jsonl", _now(order=order, fails=fails, edition=EDITION, **facts))
    await asyncio.sleep(seconds)
    if fails == "declined":
        raise ToolError("The bank declined it")
    if fails != "before":
        await asyncio.to_thread(_append, "ledger.jsonl", arguments, sync=True)
    if arguments.get("crashes"):
        os.kill(os.getpid(), signal.SIGKILL)
    await asyncio.sleep(seconds)
    if fails == "answered late":
        raise TimeoutError


def note_start():
    _append("workers.jsonl", _now(pid=os.getpid()))


def _now(**facts):
    return {"time": time.time(), "replica": REPLICA, **facts}


def _append(name, line, sync=False):
    with Path(os.environ["CHAOS_FOLDER"], name).open("ab", buffering=0) as file:
        file.write(json.dumps(line).encode() + b"\n")
        if sync:
            os.fsync(file.fileno())
