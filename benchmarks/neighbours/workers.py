"""What a worker costs: its memory at rest, and the time to replace it."""

import asyncio
import time
import uuid
from statistics import median

import psutil

from benchmarks.neighbours.callers import call_body, send, small_call
from benchmarks.neighbours.site import Ground
from benchmarks.stack import tools_token
from benchmarks.table import print_table

SAMPLES = 3
# The runner rests between crashes that come closer together than this.
SECONDS_BETWEEN_CRASHES = 10.5


async def measure(ground: Ground) -> None:
    async with ground.site("workers") as site:
        started = time.perf_counter()
        (tools,) = await site.start("tools")
        to_start = time.perf_counter() - started
        answers = small_call(tools, "linger", seconds=0)
        await answers()
        runner = psutil.Process(tools.child.pid)
        keeper = next(each for each in runner.children() if each.children())
        of_worker, of_runner = _mib(keeper, *keeper.children()), _mib(runner)

        to_replace = []
        for _ in range(SAMPLES):
            await asyncio.sleep(SECONDS_BETWEEN_CRASHES)
            started = time.perf_counter()
            await send(
                tools, tools_token("alice"), "/tools/call", call_body("crash", {}, uuid.uuid4().hex)
            )
            await answers()
            to_replace.append(time.perf_counter() - started)
    rows = [
        _row("Its own memory at rest, MiB", of_worker, of_runner),
        _row(
            "From a crash or a start to an answer, ms", 1000 * median(to_replace), 1000 * to_start
        ),
    ]
    print_table(["", "A worker, with its keeper", "The runner", "Ratio"], rows)


def _mib(*processes: psutil.Process) -> float:
    return sum(each.memory_full_info().uss for each in processes) / 2**20


def _row(what: str, of_worker: float, of_runner: float) -> list[str]:
    return [what, f"{of_worker:,.0f}", f"{of_runner:,.0f}", f"{of_worker / of_runner:.2f}x"]
