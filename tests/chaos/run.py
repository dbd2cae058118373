"""One run: load the release, upgrade it, hurt it, let it settle, and gather the evidence."""

import asyncio
import math
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial

from tests.chaos import checker, guards, short_runs
from tests.chaos.callers import Callers
from tests.chaos.chats import keep_chatting
from tests.chaos.checker import Kind, Violation
from tests.chaos.client import connected
from tests.chaos.cluster import Cluster
from tests.chaos.company import Company
from tests.chaos.evidence import Evidence
from tests.chaos.faults import inflict_all
from tests.chaos.gathering import gather
from tests.chaos.hurry import put_midnight_at
from tests.chaos.journal import Journal
from tests.chaos.presses import keep_pressing, stand_in
from tests.chaos.provider import Provider
from tests.chaos.resumers import keep_resuming
from tests.chaos.upgrade import upgrade
from tests.chaos.watchers import keep_publishing, keep_watching
from tests.harness import HANDRAIL, eventually
from tests.harness.commands import run_program
from tests.harness.services import _InProcess

SECONDS_TO_UPGRADE = 6
MAY_BE_ON_ITS_WAY = {Kind.STUCK, Kind.MISSING_EVENT, Kind.RESUME, Kind.BUDGET}


@dataclass
class Plan:
    seed: int
    faults: list
    calls: int
    """At least this many after the upgrade; the load also lasts as long as the faults do."""
    rate: float = 30
    at_once: int = 200
    tips: float = 0
    """The share of calls that a policy allows at once, beside the usual mix."""
    patience: float = 120
    """Seconds without progress, after the last fault, before the rest is called stuck."""
    settling: float = 90
    """Seconds that events and outcomes may lag behind the last result."""
    tool_seconds: float = 0.25
    """What the tool takes on each side of its effect, for a fault to land in."""
    stop_seconds: float = 7
    """How long an agent stays stopped."""
    guards_removed: list = field(default_factory=list)


async def run(plan, servers, folder):
    """Return the evidence, which also stays in `folder`, and the violations in it."""
    for name in ("ledger.jsonl", "dispatches.jsonl", "workers.jsonl"):
        (folder / name).touch()
    variables = {"CHAOS_FOLDER": str(folder), "CHAOS_TOOL_SECONDS": str(plan.tool_seconds)}
    prepare = partial(guards.prepare, folder, plan.guards_removed)
    async with AsyncExitStack() as stack:
        journal = Journal(stack.enter_context((folder / "journal.jsonl").open("w", buffering=1)))
        slack, provider, serve, urls = stand_in.Slack(), Provider(journal), _InProcess(), {}
        for name, outsider in {"slack": slack, "provider": provider}.items():
            urls[name] = await serve(outsider.app)
            stack.push_async_callback(serve.stop, urls[name])
        cluster = Cluster(servers, urls, folder, variables, prepare)
        client = stack.enter_context(connected(cluster, journal, plan.seed))
        await stack.enter_async_context(cluster.running())
        slack.url = cluster.links["review>slack"].url
        async with asyncio.TaskGroup() as group:
            return await _Run(plan, client, group, slack, provider).play()


class _Run:
    def __init__(self, plan, client, group, slack, provider):
        self._plan, self._client, self._slack, self._provider = plan, client, slack, provider
        self._cluster, self._journal = client.cluster, client.journal
        self._folder = client.cluster.folder
        self._start = group.create_task
        self._company = Company(client, plan.stop_seconds)
        self._least_calls = self._midnight = math.inf

    async def play(self):
        plan, cluster, journal, company = self._plan, self._cluster, self._journal, self._company
        counts = journal.counts
        await company.open()
        callers = Callers(cluster, journal, company, plan, self._enough)
        endless = [
            self._start(keep_watching(cluster, journal)),
            self._start(guards.fail_if_broken(self._folder)),
        ]
        load = [
            self._start(keep_publishing(cluster, journal, self._enough)),
            self._start(callers.of_released_tools()),
        ]
        await eventually(lambda: counts["subscribed"] >= counts["browser"] > 0)
        await eventually(lambda: counts["ended"] >= max(10, plan.calls / 100), timeout=300)
        self._put_midnight_half_way()
        await upgrade(cluster, self._client)

        endless.append(self._start(keep_resuming(cluster, journal, company, self._enough)))
        load += [
            self._start(callers.of_newer_tools(self._provider, self._midnight)),
            self._start(callers.of_tips()),
            self._start(keep_chatting(self._client, company, self._enough)),
            self._start(keep_pressing(self._client, self._slack, plan.seed, self._enough)),
            self._start(company.keep_running(self._enough)),
            self._start(short_runs.keep_running(self._client, company, self._enough)),
        ]
        calls_before = counts["call"]
        await self._until_something_is_paid()
        await inflict_all(plan.faults, cluster, journal, plan.calls)
        await eventually(lambda: counts["lifting"], timeout=plan.patience)
        self._least_calls = calls_before + plan.calls

        await self._let_finish(load)
        journal.note("load ended", retries=counts["retry"])
        verdict = await self._settle()
        for task in endless:
            task.cancel()
        return verdict

    def _enough(self):
        return self._journal.counts["call"] >= self._least_calls and time.time() > self._midnight

    def _put_midnight_half_way(self):
        plan = self._plan
        seconds = max(plan.calls / plan.rate, sum(fault.pause for fault in plan.faults))
        self._midnight = round(time.time() + SECONDS_TO_UPGRADE + seconds / 2)
        put_midnight_at(self._midnight, self._folder)
        self._journal.note("midnight", at=self._midnight)

    async def _until_something_is_paid(self):
        """So that the first fault lands between an effect and its report."""
        ledger = self._folder / "ledger.jsonl"
        size = ledger.stat().st_size
        await eventually(lambda: ledger.stat().st_size > size)

    async def _let_finish(self, load):
        counts, patience = self._journal.counts, self._plan.patience
        ended, deadline = None, None
        while unfinished := [task for task in load if not task.done()]:
            if counts["ended"] != ended:
                ended, deadline = counts["ended"], time.monotonic() + patience
            elif time.monotonic() > deadline:
                for task in unfinished:
                    self._journal.note("gave up", on=task.get_coro().__qualname__)
                    task.cancel()
                return
            # A frozen replica may have made a stop long after its request was repeated.
            if self._company.is_done:
                await self._company.lift_stops()
            await asyncio.wait(unfinished, timeout=1)

    async def _settle(self):
        """Events and outcomes may be on their way, so their absence counts only in the end."""
        cluster, folder = self._cluster, self._folder
        for name, replica in cluster.replicas.items():
            if not replica.child.running:
                raise replica.child.failure(f"({name}) died by itself")
        async with asyncio.timeout(self._plan.patience):
            await short_runs.ShortRun(self._client, self._company, "last").run()
        deadline = time.monotonic() + self._plan.settling
        while True:
            # A long run's evidence takes so long to gather that its start is what counts.
            is_last = time.monotonic() >= deadline
            async with asyncio.timeout(600):
                await gather(self._client, folder)
            violations = checker.check(evidence := Evidence.read(folder))
            kinds = {violation.kind for violation in violations}
            if is_last or not kinds & MAY_BE_ON_ITS_WAY:
                break
            await asyncio.sleep(2)
        verify = ["audit", "verify", folder / "audit.jsonl", "--public-key", cluster.public_key]
        verdict = await run_program(*HANDRAIL, *verify, check=False)
        if verdict.returncode:
            violations.append(Violation(Kind.BAD_AUDIT, verdict.stderr))
        return evidence, violations
