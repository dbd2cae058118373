"""Putting a changed file in force and on record, and counting what waits under an older one."""

import asyncio
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import structlog
from prometheus_client import Gauge

from handrail.errors import Unavailable
from handrail_review.deliveries.addresses import AddressBook
from handrail_review.deliveries.jobs.destinations import Destinations
from handrail_review.deliveries.jobs.sender import Sender
from handrail_review.policies.policies import Policies
from handrail_review.policies.reading import read_policies
from handrail_review.policy_changes.commands import PolicyChanges
from handrail_review.policy_changes.storage.in_force import knows_policies
from handrail_review.tool_link import ToolLink
from handrail_service.configuration.file import ConfigFile
from handrail_service.continuity.missing_file import MissingFile
from handrail_service.policy_checks.mistakes import refuse
from handrail_service.process.health import Health
from handrail_service.process.reloading import Reloader

MAX_UNRECORDED = 100

log = structlog.get_logger()


def read_rules(config: ConfigFile) -> tuple[Policies, Destinations]:
    """All that this service takes from the file. Raises `ConfigurationError`."""
    return read_policies(config), Destinations.read(config)


async def check_with_tools(path: Path, policies: Policies, runner: ToolLink) -> None:
    """Refuse what a tool runner would. One that does not answer checks what it hears later."""
    if policies.outlines:
        with suppress(Unavailable):
            refuse(path, await runner.mistakes_in(policies.outlines))


class FileFollower:
    """`reload` puts a saved file in force, and `run` then records it."""

    def __init__(
        self,
        config: ConfigFile,
        changes: PolicyChanges,
        addresses: AddressBook,
        sender: Sender,
        tools: ToolLink,
        health: Health,
    ) -> None:
        self._changes = changes
        self._in_force = changes.in_force
        self._addresses = addresses
        self._sender = sender
        self._tools = tools
        self._of_no_file = self._in_force.policies if config.is_missing else None
        self._missing_file = MissingFile(config, changes.database, knows_policies)
        self.reload = Reloader(config, self._read, self._adopt, health).run
        self._changed = asyncio.Event()
        # They wait here while PostgreSQL is away, since a reload does not need it.
        self._unrecorded = deque([(self._in_force.policies, datetime.now(UTC))], MAX_UNRECORDED)
        self._outdated = Gauge(
            "handrail_reviews_outdated",
            "Reviews that wait under an older policy than this replica's",
            registry=health.registry,
        )
        health.before_scrape(self._measure)

    async def _read(self, config: ConfigFile) -> tuple[Policies, Destinations]:
        policies, destinations = await asyncio.to_thread(read_rules, config)
        await check_with_tools(config.path, policies, self._tools)
        return policies, destinations

    def _adopt(self, rules: tuple[Policies, Destinations]) -> None:
        self._in_force.policies, to = rules
        self._addresses.webhooks, self._addresses.by_policy = to.webhooks, to.by_policy
        self._sender.use(to.transports)
        self._unrecorded.append((self._in_force.policies, datetime.now(UTC)))
        self._changed.set()
        self._missing_file.found()

    async def run(self) -> None:
        """At the start, and after each reload."""
        while True:
            self._changed.clear()
            await self._record()
            if count := await self._measure():
                advice = "`handrail policy apply --dry-run` shows what the file would do to them"
                log.warning("reviews_wait_under_older_policy", count=count, advice=advice)
            await self._changed.wait()

    async def _record(self) -> None:
        while self._unrecorded:
            policies, since = oldest = self._unrecorded[0]
            # A start with no file must not overwrite the policies that were recorded earlier.
            if policies is not self._of_no_file or not await knows_policies(self._changes.database):
                await self._changes.record(policies, since)
            if self._unrecorded[0] is oldest:
                self._unrecorded.popleft()

    async def _measure(self) -> int:
        count = await self._changes.count_outdated()
        self._outdated.set(count)
        return count
