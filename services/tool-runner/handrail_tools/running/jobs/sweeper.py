"""Looking after the calls that no request does: those that crashed, and those with no tool."""

import asyncio
import time
from dataclasses import dataclass, field

import structlog

from handrail.models import OperationStatus as Status
from handrail_service.continuity.guard import Continuity
from handrail_tools.metrics import Census
from handrail_tools.operations.operation import LAPSED
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.running.commands.backlog import Backlog
from handrail_tools.running.commands.leases import Leases
from handrail_tools.running.storage import queue
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.registry import Registry

SWEEP_SECONDS = 1.0
BATCH = 50

log = structlog.get_logger()


@dataclass
class Sweeper:
    store: OperationStore
    backlog: Backlog
    leases: Leases
    registry: Registry
    continuity: Continuity
    settings: ToolsSettings
    _away_since: dict[str, float] = field(default_factory=dict, init=False)

    async def run(self) -> None:
        # This starts again after an outage of the database, in which nobody could renew a lease.
        # Replicas that are alive get time to do so, and to store their results.
        await self.backlog.take_census()
        judges_from = time.monotonic() + self.leases.seconds / 2
        while True:
            await asyncio.sleep(min(SWEEP_SECONDS, self.leases.seconds / 4))
            await self._fail_stranded(await self.backlog.take_census())
            if time.monotonic() >= judges_from:
                await self._recover_crashed()

    async def _recover_crashed(self) -> None:
        ours = [claim.id for claim in self.leases.held]
        async with self.store.locking() as (transaction, changed):
            for lapsed in await queue.lock_lapsed(transaction, ours, BATCH):
                changed.append(lapsed.recover(LAPSED, self.settings.max_tool_attempts))
        for operation in changed:
            log.warning("lease_lapsed", operation_id=operation.id, status=operation.status)

    async def _fail_stranded(self, census: Census) -> None:
        """Fail the queued calls of a tool that has long been neither offered here nor running."""
        moment, patience = time.monotonic(), self.settings.tool_away_timeout
        queued = {name for status, name, _ in census if status is Status.QUEUED}
        running = {name for status, name, _ in census if status is Status.RUNNING}
        present = {offer.tool.name for offer in self.registry.offers() if offer.available}
        away = () if self.continuity.is_held else queued - running - present
        self._away_since = {name: self._away_since.get(name, moment) for name in away}
        if names := [name for name, since in self._away_since.items() if moment - since > patience]:
            cause = f"the tool has been unavailable for over {patience:g} s"
            async with self.store.locking() as (transaction, changed):
                for stranded in await queue.lock_queued(transaction, names, BATCH):
                    changed.append(stranded.fail("unavailable", cause))
