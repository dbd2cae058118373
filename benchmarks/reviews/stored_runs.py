"""What listing and opening runs cost with few recorded steps, and with many.

A run has ten steps, and each filter matches about one run in twenty.
"""

import asyncio
import random
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from hashlib import md5
from typing import Any

from sqlalchemy import Table

from benchmarks.reviews.events import STEPS_A_RUN, events_of_run
from benchmarks.reviews.load import Caller, request_body
from benchmarks.reviews.servers import Servers
from benchmarks.stack import token
from benchmarks.table import print_ratios
from handrail import broker
from handrail_review.reviews.storage import reviews
from handrail_review.runs.storage import tables
from handrail_service.storage.connecting import connect

FEW = 10_000
SAMPLES = 200


def _copies(table: Table, one: str, count: int, **varied: str) -> str:
    names = [column.name for column in table.c]
    return f"""
        INSERT INTO {table} ({", ".join(names)})
        SELECT {", ".join(varied.get(name, name) for name in names)}
        FROM (SELECT * FROM {table} WHERE {one} LIMIT 1) one, generate_series(1, {count}) n;
    """


def _run(number: str) -> dict[str, str]:
    owner = f"CASE WHEN {number} % 21 = 0 THEN 'alice' ELSE 'user-' || {number} % 997 END"
    return {"graph_exec_id": f"md5(({number})::text)", "user_id": owner}


async def _fill(url: str, steps: int) -> None:
    """Copy the recorded run and step, with every kind of run that is listed about one in twenty."""
    runs, first = steps // STEPS_A_RUN, "graph_exec_id = 'first'"
    agent = "CASE WHEN {} % 19 = 0 THEN 'billing' ELSE 'desk' END"
    # A hundred runs take their steps at a time, so that a run's rows do not lie together.
    of_step = f"((n - 1) / {100 * STEPS_A_RUN} * 100 + n % 100 + 1)"
    connection = await connect(url, command_timeout=1800)
    await connection.execute(
        _copies(
            tables.runs,
            first,
            runs,
            **_run("n"),
            agent=agent.format("n"),
            status="CASE WHEN n % 17 = 0 THEN 'FAILED' ELSE status END",
            started_at=f"started_at - ({runs} - n) * interval '1 s'",
            position=f"position - ({runs} - n)::bigint * 1000 * {tables.TIES}",
        )
        + _copies(
            tables.steps,
            first,
            steps,
            **_run(of_step),
            agent=agent.format(of_step),
            node_exec_id="md5(n::text)",
            position="n",
        )
        + _copies(
            reviews.table, "true", runs // 20, **_run("(20 * n)"), node_exec_id="n", position="-n"
        )
        + f"""INSERT INTO {tables.readers} SELECT 'group:finance', run.position
            FROM {tables.runs} run JOIN {reviews.table} review USING (graph_exec_id)
            WHERE review.position < 0"""
    )
    await connection.execute("VACUUM ANALYZE")
    await connection.execute("CHECKPOINT")
    await connection.close()


async def _record_one_run(servers: Servers, link: Caller) -> None:
    await link.call(servers.key, "/request", request_body("wire"))
    publisher = broker.Publisher([servers.rabbitmq.url])
    await publisher.publish_events("first", list(events_of_run("first", "first")))
    await publisher.close()
    async with asyncio.timeout(120):
        while not await _read(link, servers.key, "?user_id=first&status=COMPLETED"):  # noqa: ASYNC110
            await asyncio.sleep(0.1)


async def _read(link: Caller, bearer: str, path: str) -> list[Any]:
    answer = await link.call(bearer, path, api="/api/runs")
    found: list[Any] = answer["steps"] if "steps" in answer else answer["items"]
    return found


async def measure(servers: Servers, many: int) -> None:
    seconds: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    reviewer, chance = token("fay", groups=["finance"]), random.Random(1)
    async with AsyncExitStack() as stack:
        ports = {}
        for count in (FEW, many):
            url = await servers.database(f"steps_{count}")
            ports[count] = (await stack.enter_async_context(servers.service(url))).port
            async with Caller(ports[count]) as link:
                await _record_one_run(servers, link)
            await _fill(url, count)
        links = {n: await stack.enter_async_context(Caller(p)) for n, p in ports.items()}

        for _ in range(SAMPLES):
            for count, link in links.items():
                runs = count // STEPS_A_RUN
                run_id = md5(str(chance.randrange(20, runs, 20)).encode()).hexdigest()
                calls = {
                    "Everyone's runs": (servers.key, ""),
                    "An owner's runs": (servers.owner, ""),
                    "A reviewer's runs": (reviewer, ""),
                    "One agent's runs": (servers.key, "?agent=billing"),
                    "Failed runs": (servers.key, "?status=FAILED"),
                    "Runs until halfway back": (servers.key, f"?until={runs // 2}s"),
                    "Opening a run": (servers.key, f"/{run_id}"),
                    "Opening a run, as its reviewer": (reviewer, f"/{run_id}"),
                }
                for name, call in calls.items():
                    started = time.perf_counter()
                    found = await _read(link, *call)
                    seconds[name][count].append(time.perf_counter() - started)
                    if len(found) != (STEPS_A_RUN if "Opening" in name else 25):
                        raise RuntimeError(f"{name} held {len(found)} items")

    print_ratios(seconds, FEW, many, "steps")
