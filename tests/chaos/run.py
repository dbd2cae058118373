"""One run: start the cluster, load it, hurt it, let it settle, and gather the evidence."""

import asyncio
import json
import random
import time
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from tests.chaos import checker, guards
from tests.chaos.callers import Client, keep_calling
from tests.chaos.cluster import Cluster
from tests.chaos.connections import Connections
from tests.chaos.evidence import Evidence
from tests.chaos.faults import inflict_all
from tests.chaos.journal import Journal
from tests.chaos.watchers import keep_publishing, keep_watching
from tests.harness import HANDRAIL, eventually
from tests.harness.commands import run_program


@dataclass
class Plan:
    seed: int
    faults: list
    calls: int
    """At least this many; the load also lasts as long as the faults do."""
    rate: float = 30
    at_once: int = 150
    patience: float = 120
    """Seconds without progress, after the last fault, before the rest is called stuck."""
    settling: float = 90
    """Seconds that events and outcomes may lag behind the last result."""
    tool_seconds: float = 0.25
    """What the tool takes on each side of its effect, for a fault to land in."""
    guards_removed: list = field(default_factory=list)


async def run(plan, servers, folder):
    """Return the evidence, which also stays in `folder`, and the violations in it."""
    (ledger := folder / "ledger.jsonl").touch()
    variables = {"CHAOS_LEDGER": str(ledger), "CHAOS_TOOL_SECONDS": str(plan.tool_seconds)}
    cluster = Cluster(servers, folder, variables, partial(guards.remove, plan.guards_removed))
    with (folder / "journal.jsonl").open("w", buffering=1) as file:
        journal = Journal(file)
        async with cluster.running(), asyncio.TaskGroup() as group:
            browsers = group.create_task(keep_watching(cluster, journal))
            faults = group.create_task(_hurt(plan, cluster, journal, ledger))

            def enough():
                return faults.done() and journal.counts["call"] >= plan.calls

            load = [
                group.create_task(keep_publishing(cluster, journal, enough)),
                group.create_task(
                    keep_calling(cluster, journal, plan.seed, plan.rate, plan.at_once, enough)
                ),
            ]
            await faults
            while not all(task.done() for task in load):
                results = journal.counts["result"]
                await asyncio.wait(load, timeout=plan.patience)
                if journal.counts["result"] == results:
                    break
            for task in load:
                task.cancel()
            journal.note("load ended", retries=journal.counts["retry"])
            verdict = await _settle(cluster, journal, folder, plan.settling)
            browsers.cancel()
    return verdict


async def _hurt(plan, cluster, journal, ledger):
    """The first fault lands with every browser watching, and a refund just paid."""
    await eventually(lambda: journal.counts["subscribed"] >= journal.counts["browser"] > 0)
    size = ledger.stat().st_size
    await eventually(lambda: ledger.stat().st_size > size)
    await inflict_all(plan.faults, cluster, journal, plan.calls)


async def _settle(cluster, journal, folder, patience):
    """Events and outcomes may still be on their way, so their absence counts only in the end."""
    for name, replica in cluster.replicas.items():
        if not replica.child.running:
            raise replica.child.failure(f"({name}) died by itself")
    deadline = time.monotonic() + patience
    while True:
        async with asyncio.timeout(120):
            await _gather_evidence(cluster, journal, folder)
        violations = checker.check(evidence := Evidence.read(folder))
        kinds = {violation.kind for violation in violations}
        if not kinds & {checker.STUCK, checker.MISSING_EVENT} or time.monotonic() > deadline:
            break
        await asyncio.sleep(2)
    verify = ["audit", "verify", folder / "audit.jsonl", "--public-key", cluster.public_key]
    verdict = await run_program(*HANDRAIL, *verify, check=False)
    if verdict.returncode:
        violations.append(checker.Violation(checker.BAD_AUDIT, verdict.stderr))
    return evidence, violations


async def _gather_evidence(cluster, journal, folder):
    admin = cluster.token("auditor", role="admin")
    with closing(Connections()) as http:
        client = Client(cluster, journal, http, random.Random(0))

        async def everything(service, path):
            items, cursor = [], ""
            while cursor is not None:
                query = "?limit=100" + (f"&cursor={cursor}" if cursor else "")
                page = (await client.send(service, path + query, admin)).json()
                items, cursor = items + page["items"], page["next_cursor"]
            return items

        stored = {
            "operations": await everything("tools", "/operations"),
            "reviews": await everything("review", "/items"),
        }
        export = await client.send("review", "/audit/export", admin, wait=30)
    (folder / "stored.json").write_text(json.dumps(stored))
    (folder / "audit.jsonl").write_bytes(export.content)
    (folder / "audit.pub").write_text(cluster.public_key)
