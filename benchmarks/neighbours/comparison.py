"""Timing a well-behaved caller alone, and then beside a costly one.

Each step has a new connection. With 240 steps, the p99 is the third slowest. The peak of memory is
that of the largest service with its children.
"""

import asyncio
import math
import multiprocessing
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass, field

import psutil

from benchmarks.idle import until_idle
from benchmarks.neighbours.callers import Step
from benchmarks.neighbours.costly import Costly, Requests
from benchmarks.neighbours.memory import peak_mib
from benchmarks.neighbours.site import Ground, Site
from benchmarks.table import print_table

STEPS_A_SECOND = 60
STEP_TIMEOUT = 20
WARM_UP_STEPS = 20
TARGET_RATIO = 3
TARGET_MIB = 500


@dataclass(frozen=True)
class Scene:
    costly_does: str
    costly: Costly
    other_does: str
    step: Step
    begin: Step | None = None
    """What happens as the costly caller starts."""
    afterwards: Callable[[], Awaitable[str]] | None = None
    """Says what else shows that the costly input took effect."""


Row = Callable[[Site], Awaitable[Scene]]


@dataclass
class Phase:
    seconds: list[float] = field(default_factory=list)
    failures: Counter[str] = field(default_factory=Counter)
    peak_mib: float = 0

    @property
    def p99(self) -> float:
        return sorted(self.seconds)[math.ceil(0.99 * len(self.seconds)) - 1]

    async def time(self, step: Step) -> None:
        started = time.perf_counter()
        try:
            async with asyncio.timeout(STEP_TIMEOUT):
                await step()
        except Exception as error:
            self.failures[repr(error)[:200]] += 1
        self.seconds.append(time.perf_counter() - started)


async def _paced(site: Site, step: Step, until: asyncio.Future[object]) -> Phase:
    """A step does not wait for the one before, so a stall counts against all that it holds up."""
    phase, started, count = Phase(), time.perf_counter(), 0

    def note_memory() -> None:
        peaks = (peak_mib(each.child.pid) for each in site.services if each.child.running)
        phase.peak_mib = max([phase.peak_mib, *peaks])

    async with asyncio.TaskGroup() as steps:
        while not until.done():
            if count % 10 == 0:
                note_memory()  # Now and then, since a child's mark ends with the child.
            steps.create_task(phase.time(step))
            count += 1
            await asyncio.sleep(started + count / STEPS_A_SECOND - time.perf_counter())
    note_memory()
    return phase


async def _compare(site: Site, scene: Scene, apart: Executor, seconds: float) -> list[str]:
    for _ in range(WARM_UP_STEPS):
        async with asyncio.timeout(STEP_TIMEOUT):
            await scene.step()
    processes = [psutil.Process(each.child.pid) for each in site.services]
    await until_idle(lambda: sum(sum(each.cpu_times()[:2]) for each in processes), below=0.02)

    alone = await _paced(site, scene.step, asyncio.create_task(asyncio.sleep(seconds)))
    if alone.failures:
        raise RuntimeError(f"{scene.other_does} failed even alone: {alone.failures}")

    async def be_costly() -> Counter[str]:
        if scene.begin:
            await scene.begin()
        return await asyncio.wrap_future(apart.submit(scene.costly.run, seconds))

    beside = await _paced(site, scene.step, costly := asyncio.create_task(be_costly()))
    answers = costly.result()
    said = [f"{answer} × {count:,}" for answer, count in answers.most_common()]  # noqa: RUF001
    if scene.afterwards:
        said.append(await scene.afterwards())
    for failure, count in beside.failures.items():
        print(f"{scene.other_does} failed {count} times: {failure}", file=sys.stderr)

    ratio = beside.p99 / alone.p99
    misses = {
        "time": ratio > TARGET_RATIO,
        "memory": beside.peak_mib > TARGET_MIB,
        f"{beside.failures.total()} failed": bool(beside.failures),
        "too few answers": answers.total() < scene.costly.at_least,
    }
    missed = ", ".join(what for what, is_missed in misses.items() if is_missed)
    return [
        *(scene.costly_does, "; ".join(said), scene.other_does),
        *(f"{1000 * phase.p99:,.1f}" for phase in (alone, beside)),
        *(f"{ratio:.1f}x", f"{beside.peak_mib:.0f}", f"missed: {missed}" if missed else "met"),
    ]


async def measure(ground: Ground, rows: Mapping[str, Row], seconds: float) -> None:
    lines = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
        # Started now, or its imports would run beside the first row.
        await asyncio.wrap_future(apart.submit(repr, Requests))
        for name, row in rows.items():
            async with ground.site(name) as site:
                lines.append(await _compare(site, await row(site), apart, seconds))
            print(f"{name}:", " | ".join(lines[-1][1:]), file=sys.stderr)
    titles = ["The costly caller", "It was answered", "The other caller", "p99 alone, ms"]
    titles += ["p99 beside, ms", "Ratio", "Peak MiB", f"{TARGET_RATIO}x and {TARGET_MIB} MiB"]
    print_table(titles, lines)
