"""A seeded schedule of faults, and carrying it out. Faults on different targets overlap."""

import asyncio
import os
import random
import signal
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial

import psutil

from tests.chaos.client import rest
from tests.chaos.cluster import LEASE_SECONDS, LINKS, REPLICAS
from tests.chaos.evidence import lines_of

# Past a call's lease; PostgreSQL's end to an idle transaction; two of the broker's heartbeats.
FREEZE_SECONDS = {"tools": LEASE_SECONDS + 3, "review": 17, "gateway": 22}
LONGEST_LULL = 15
CUTS = ("cut", "cut client side", "cut server side", "blackhole", "refuse")
ROUND = 25


@dataclass(frozen=True)
class Fault:
    kind: str
    target: str
    seconds: float
    """How long the target stays down, frozen or cut off."""
    pause: float
    """Until the next fault begins."""


def schedule(seed, count, spacing):
    """Rounds of faults, shuffled, so that every seed has every kind."""
    chance = random.Random(seed)
    faults = []
    while len(faults) < count:
        planned = [
            *(("kill", replica) for replica in REPLICAS),
            *(("freeze", f"{service}-{chance.choice('12')}") for service in FREEZE_SECONDS),
            ("freeze", f"tools-{chance.choice('12')}"),
            *(("deploy", f"tools-{number}") for number in "12"),
            *(("crash worker", f"tools-{chance.choice('12')}") for _ in range(2)),
            ("kill", "postgres"),
            ("restart", "postgres"),
            (("kill", "restart")[len(faults) // ROUND % 2], "rabbitmq"),
            *zip([*CUTS, *chance.sample(CUTS, 3)], chance.sample(LINKS, 8), strict=True),
        ]
        chance.shuffle(planned)
        faults += [plan(kind, target, chance, spacing) for kind, target in planned]
    return faults[:count]


def plan(kind, target, chance, spacing):
    if kind == "freeze":
        seconds = FREEZE_SECONDS[target.partition("-")[0]]
    elif kind == "blackhole":
        seconds = chance.uniform(2, 2 * LEASE_SECONDS)
    else:
        seconds = 0 if kind.startswith("cut") else chance.uniform(0.2, 2)
    return Fault(kind, target, round(seconds, 2), round(chance.uniform(0.5, 1.5) * spacing, 2))


async def inflict_all(faults, cluster, journal, calls):
    """Return once every fault is over, and all that it stopped has been started again.

    On a slow machine the faults wait for the load, so that they are spread over all `calls`.
    """
    busy = defaultdict(asyncio.Lock)
    calls_before = journal.counts["call"]

    def has_called(count):
        return journal.counts["call"] - calls_before >= count

    async def inflict(fault):
        async with busy[fault.target]:
            journal.note("fault", **asdict(fault))
            await _inflict(fault, cluster)
            journal.note("healed", target=fault.target)
            journal.counts["deployed"] += "deploy" in fault.kind

    async with asyncio.TaskGroup() as group:
        for number, fault in enumerate(faults):
            if fault.pause:
                await rest(LONGEST_LULL, partial(has_called, calls * number / len(faults)))
            group.create_task(inflict(fault))
            await asyncio.sleep(fault.pause)


async def _inflict(fault, cluster):
    if link := cluster.links.get(fault.target):
        if fault.kind.startswith("cut"):
            link.cut(*fault.kind.split()[1:2])
        else:
            getattr(link, fault.kind)()
            await asyncio.sleep(fault.seconds)
            link.restore()
    elif replica := cluster.replicas.get(fault.target):
        if not replica.child.running:
            raise replica.child.failure("died by itself")
        if fault.kind == "freeze":
            os.kill(replica.child.pid, signal.SIGSTOP)
            await asyncio.sleep(fault.seconds)
            os.kill(replica.child.pid, signal.SIGCONT)
        elif fault.kind == "crash worker":
            _crash_worker(fault.target, cluster)
        else:
            await (replica.stop() if fault.kind == "deploy" else replica.child.kill())
            if "deploy" in fault.kind:
                cluster.change_tools(fault.target)
            await asyncio.sleep(fault.seconds)
            # Not /readyz: a server may be down, and a service must start without it.
            await replica.start("/healthz")
    else:
        server = getattr(cluster.servers, fault.target)
        await (server.kill() if fault.kind == "kill" else server.stop())
        await asyncio.sleep(fault.seconds)
        await server.start()


def _crash_worker(runner, cluster):
    """The steady tools' one, unless it is just being replaced."""
    started = {each["pid"] for each in lines_of(cluster.folder / "workers.jsonl")}
    for process in psutil.Process(cluster.replicas[runner].child.pid).children(recursive=True):
        if process.pid in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()
