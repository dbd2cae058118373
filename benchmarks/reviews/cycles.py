"""Cycles a second of asking for a review, deciding it and reading the decision.

A review has 400 bytes, and each key has 100 stops that do not cover it. The clock runs until every
message is confirmed, every audit record chained and every run in the history.
"""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any, Self

import psutil

from benchmarks import agents
from benchmarks.reviews import example, peer, pgbench
from benchmarks.reviews.load import CALLERS, Caller, approval, repeat, request_body
from benchmarks.reviews.servers import Servers
from benchmarks.table import print_table
from handrail_service.storage.connecting import connect

EXAMPLE = f"Handrail, the README's example through the SDK, with {agents.LABEL}"
ASYNC_EXAMPLE = "Handrail, the same as an AsyncRun"
PLAIN = "Handrail, three bare requests, and the owner decides"
KEYED = f"Handrail, the same with {agents.LABEL}"
FULL = "Handrail, with policies, a group, a deadline and a resume queue"
EVERYTHING = "Handrail, with a key, policies and a total"
PEER = "LangGraph, interrupt and resume"
CEILING = "pgbench, the statements of three bare requests"
TARGETS = {EXAMPLE: 1, PLAIN: 2.5}
WARMING_SECONDS = 2
_UNFINISHED = """SELECT EXISTS (SELECT FROM handrail_review.outbox)
    OR EXISTS (SELECT FROM handrail_review.audit_records WHERE seq IS NULL)"""
_RUNS_UNRECORDED = """SELECT count(*) < $1 FROM handrail_review.recorded_runs
    WHERE status = 'COMPLETED'"""

Work = Callable[[int], Awaitable[int]]
"""Goes on for some seconds, and returns how many cycles it finished."""


async def cycle(link: Caller, key: str, voter: str, node_id: str, **fields: Any) -> None:
    body = request_body(node_id, claim="attempt", **fields)
    paused = await link.call(key, "/request", body)
    await link.call(voter, "/action", approval(body["node_exec_id"]))
    answer = await link.call(key, "/request", body)
    decision = answer["decision"]
    is_right = (
        decision["should_proceed"] and decision["review_result"]["data"] == body["input_data"]
    )
    if paused["decision"] or not is_right or not answer["first_use"]:
        raise RuntimeError(f"Handrail answered {paused} and {answer}")


class Desk:
    """A review service on a database of its own, and its callers."""

    _runs = 0

    async def open(
        self, servers: Servers, name: str, stack: AsyncExitStack, **settings: str
    ) -> Self:
        url = await servers.database(name)
        self.service = await stack.enter_async_context(servers.service(url, **settings))
        self.database = await connect(url)
        stack.push_async_callback(self.database.close)
        return self

    async def rate(self, key: str, voter: str, node_id: str, seconds: int) -> float:
        started = time.perf_counter()
        return await self.cycles(key, voter, node_id, seconds) / (time.perf_counter() - started)

    async def cycles(self, key: str, voter: str, node_id: str, seconds: int, **fields: Any) -> int:
        async with AsyncExitStack() as stack:
            port = self.service.port
            links = [await stack.enter_async_context(Caller(port)) for _ in range(CALLERS)]
            steps = [partial(cycle, link, key, voter, node_id, **fields) for link in links]
            count = await repeat(steps, seconds)
        await self._while(_UNFINISHED)
        return count

    async def examples(self, key: str, voter: str, in_threads: bool, seconds: int) -> int:
        count = await example.runs(self.service, key, voter, in_threads, seconds)
        self._runs += count
        await self._while(_UNFINISHED)
        await self._while(_RUNS_UNRECORDED, self._runs)
        return count

    async def _while(self, is_unfinished: str, *values: Any) -> None:
        """The clock runs until the broker, the audit chain and the history have everything."""
        async with asyncio.timeout(60):
            while await self.database.fetchval(is_unfinished, *values):  # noqa: ASYNC110
                await asyncio.sleep(0.02)


@dataclass(frozen=True)
class Round:
    rate: float
    cpu: list[float]
    """Milliseconds for one cycle: in this process, the review service, PostgreSQL and RabbitMQ."""


def _cpu_seconds(pid: int | None) -> float:
    """With its children, also those that have ended."""
    if pid is None:
        return 0
    process, seconds = psutil.Process(pid), 0.0
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(each.cpu_times()[:4])
    return seconds


async def _timed(servers: Servers, work: Work, seconds: int, service: int | None = None) -> Round:
    def cpu() -> list[float]:
        pids = service, servers.postgres.child.pid, servers.rabbitmq.child.pid
        return [time.process_time(), *map(_cpu_seconds, pids)]

    before, started = cpu(), time.perf_counter()
    count = await work(seconds)
    rate = count / (time.perf_counter() - started)
    return Round(rate, [1000 * (b - a) / count for a, b in zip(before, cpu(), strict=True)])


async def _round(servers: Servers, row: str, seconds: int) -> Round:
    """On a fresh service, since one that stood by would record the others' events too."""
    await servers.forget_events()
    async with AsyncExitStack() as stack:
        desk = await Desk().open(servers, f"cycles_{uuid.uuid4().hex}", stack)
        key = servers.key
        if row not in (PLAIN, FULL):
            key = await agents.key_among_stops(desk.service.url)
        work: Work
        if row in (EXAMPLE, ASYNC_EXAMPLE):
            work = partial(desk.examples, key, servers.owner, row == EXAMPLE)
        elif row == FULL:
            work = partial(desk.cycles, key, servers.reviewer, "refund", resume_queue="bench")
        elif row == EVERYTHING:
            work = partial(desk.cycles, key, servers.reviewer, "payout")
        else:
            work = partial(desk.cycles, key, servers.owner, "send")
        await work(WARMING_SECONDS)
        return await _timed(servers, work, seconds, desk.service.child.pid)


async def measure(servers: Servers, rounds: int, seconds: int, only_example: bool = False) -> None:
    rows = [EXAMPLE, ASYNC_EXAMPLE] + ([] if only_example else [PLAIN, KEYED, FULL, EVERYTHING])
    contenders = {row: partial(_round, servers, row) for row in rows}
    found: dict[str, list[Round]] = {name: [] for name in [*rows, PEER]}
    ceilings = []
    async with AsyncExitStack() as stack:
        theirs = await peer.callers(await servers.database("langgraph", migrated=False), stack)
        contenders[PEER] = partial(_timed, servers, partial(repeat, theirs))
        await contenders[PEER](WARMING_SECONDS)
        script = None if only_example else await pgbench.prepare(servers)
        if script:
            await pgbench.rate(script, WARMING_SECONDS)
        for _ in range(rounds):
            for name, contender in contenders.items():
                found[name].append(await contender(seconds))
            if script:
                ceilings.append(await pgbench.rate(script, seconds))

    rates = {name: [each.rate for each in every] for name, every in found.items()}
    _print_rates(rates | ({CEILING: ceilings} if ceilings else {}))
    _print_cpu(found)
    if not only_example:
        print(f"A cycle with {agents.LABEL}: {agents.verdict(rates[KEYED], rates[PLAIN])}\n")


def _print_rates(rates: dict[str, list[float]]) -> None:
    baseline, rows = median(rates[PEER]), []
    for name, found in rates.items():
        rate, target = median(found), TARGETS.get(name)
        verdict = "met" if target and rate / baseline >= target else "MISSED"
        times = f"{rate / baseline:.2f}x" + (f" (target {target:g}x: {verdict})" if target else "")
        rows.append([name, f"{rate:,.0f} ({min(found):,.0f} to {max(found):,.0f})", times])
    print_table(["Cycle", "A second (lowest to highest)", "Against LangGraph"], rows)


def _print_cpu(found: dict[str, list[Round]]) -> None:
    rows = []
    for name, every in found.items():
        parts = [median(part) for part in zip(*(each.cpu for each in every), strict=True)]
        rows.append([name, *(f"{part:.1f}" for part in [*parts, sum(parts)])])
    titles = [
        "CPU for a cycle, in ms",
        "Callers",
        "Review service",
        "PostgreSQL",
        "RabbitMQ",
        "All",
    ]
    print_table(titles, rows)
