"""Whether the recorder keeps up beside decisions.

Events have about 650 bytes, and come from runs of ten steps. Publishing, routing and storing 5,000
a second take about half a core, which the decisions lose. The steps are then removed without
retention's pauses.
"""

import asyncio
import time
from collections.abc import Awaitable
from datetime import timedelta
from functools import partial
from statistics import median

import psutil

from benchmarks.reviews.cycles import WARMING_SECONDS, cycle
from benchmarks.reviews.events import EVENTS_A_RUN, STEPS_A_RUN, run_after_run
from benchmarks.reviews.load import Caller
from benchmarks.reviews.servers import Servers
from benchmarks.table import print_table
from handrail import broker
from handrail_review.runs.storage import lease, pruning, tables
from handrail_service.storage.database import Database

USERS = 100
# Each of a user's runs has one event a second.
RUNS_A_USER = 50
RATE = USERS * RUNS_A_USER
SECONDS = 2 * EVENTS_A_RUN
DECIDERS = 4
QUIET_SECONDS = 8

_ENDED = f"""SELECT count(*) FROM {tables.runs}
    WHERE graph_id = 'desk' AND status = 'COMPLETED' AND is_whole"""
_ENDED_STEPS = f"SELECT count(*) FROM {tables.steps} WHERE status = 'COMPLETED'"


async def _publish(url: str) -> None:
    """Each second, one message from each user, with the next event of each of their runs."""
    users = {
        f"user-{n}": [run_after_run(f"user-{n}") for _ in range(RUNS_A_USER)] for n in range(USERS)
    }
    publisher, started = broker.Publisher([url]), time.perf_counter()
    async with asyncio.TaskGroup() as confirms:
        for number, (user, runs) in enumerate([*users.items()] * SECONDS):
            await asyncio.sleep(started + number / USERS - time.perf_counter())
            confirms.create_task(publisher.publish_events(user, [*map(next, runs)]))
    await publisher.close()


async def _decide_during(servers: Servers, port: int, work: Awaitable[object]) -> list[float]:
    """Cycles a second, and their median and 99th percentile."""
    task, took, started = asyncio.ensure_future(work), [], time.perf_counter()

    async def keep_deciding() -> None:
        async with Caller(port) as link:
            while not task.done():
                began = time.perf_counter()
                await cycle(link, servers.key, servers.owner, "send")
                took.append(1000 * (time.perf_counter() - began))

    await asyncio.gather(task, *(keep_deciding() for _ in range(DECIDERS)))
    rate, slowest = len(took) / (time.perf_counter() - started), sorted(took)[len(took) * 99 // 100]
    return [rate, median(took), slowest]


async def measure(servers: Servers) -> None:
    database = Database(await servers.database("recording"), 2)
    lags: list[float] = []
    memory: list[float] = []

    async def publish_and_watch(process: psutil.Process) -> None:
        publishing = asyncio.create_task(_publish(servers.rabbitmq.url))
        while not publishing.done():
            await asyncio.wait([publishing], timeout=1)
            lags.append((await lease.lag(database)).total_seconds())
            memory.append(process.memory_info().rss / 1024**2)
        await publishing

    async def prune_all() -> None:
        while await pruning.prune(database, timedelta(seconds=1)):
            pass

    async with servers.service(database.url) as service, asyncio.timeout(300):
        during = partial(_decide_during, servers, service.port)
        await during(asyncio.sleep(WARMING_SECONDS))
        found = {"Nothing else": await during(asyncio.sleep(QUIET_SECONDS))}
        started = time.perf_counter()
        busy = await during(publish_and_watch(psutil.Process(service.child.pid)))
        published = time.perf_counter()
        runs = RATE * SECONDS // EVENTS_A_RUN
        while await database.value(_ENDED) < runs:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        behind = time.perf_counter() - published
        if (steps := await database.value(_ENDED_STEPS)) != runs * STEPS_A_RUN:
            raise RuntimeError(f"{steps} steps were recorded as ended, of {runs * STEPS_A_RUN}")
        found[f"Recording {RATE * SECONDS / (published - started):,.0f} events a second"] = busy
        started = time.perf_counter()
        busy = await during(prune_all())
        found[f"Removing {steps / (time.perf_counter() - started):,.0f} steps a second"] = busy
    database.close()

    alone = found["Nothing else"][0]
    print_table(
        ["Beside the decisions", "Cycles a second", "Ratio", "Median", "99th percentile"],
        [
            [beside, f"{rate:,.0f}", f"{rate / alone:.2f}x", f"{usual:.0f} ms", f"{slow:.0f} ms"]
            for beside, (rate, usual, slow) in found.items()
        ],
    )
    quarter = len(memory) // 4
    early, late = max(memory[quarter : 2 * quarter]), max(memory[-quarter:])
    print_table(
        [
            "Events",
            "Highest lag",
            "Last one recorded after",
            "Memory, second quarter",
            "Last quarter",
        ],
        [
            [
                f"{RATE * SECONDS:,}",
                f"{max(lags):.1f} s",
                f"{behind:.1f} s",
                f"{early:.0f} MiB",
                f"{late:.0f} MiB",
            ]
        ],
    )
