"""Noticing that no replica still has the tool that a waiting call was made for."""

import asyncio
import time
import uuid
from contextlib import suppress
from datetime import timedelta

from handrail.errors import Unavailable
from handrail_service.continuity.guard import Continuity
from handrail_service.process.background import Alarm
from handrail_tools.operations.storage import replicas
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.operations.versions import TOOL_CHANGED, Identity, identity_of
from handrail_tools.running.storage import changed_tools as storage
from handrail_tools.running.storage.changed_tools import Cohort
from handrail_tools.toolbox.identity import CHANGED
from handrail_tools.toolbox.registry import Registry

# A review waits this long for a rollback.
ROLLBACK_TIME = timedelta(hours=1)
# A queued call waits only for a replica that is just starting to say what it has.
STARTING_TIME = timedelta(seconds=1)
LOOKS_PER_LEASE = 5
CLOSE_LOOK_SECONDS = 0.5
SECONDS_TO_LEAVE = 1.0
FLAGGED_AT_ONCE = 1000
ENDED_AT_ONCE = 50


class ToolWatch:
    """A replica judges only the tools that it has itself, so an absent tool has not changed."""

    def __init__(
        self, store: OperationStore, registry: Registry, continuity: Continuity, lease: float
    ) -> None:
        self._store = store
        self._registry = registry
        self._continuity = continuity
        self._lease = lease
        self._id = uuid.uuid4().hex
        self._announced: dict[str, Identity] | None = None
        self._may_have_changed = True
        self._news = Alarm()
        self._has_run = False
        registry.on_change(self._note_change)

    async def run(self) -> None:
        # After an outage of the database, the other replicas get time to say that they live.
        judges_from = time.monotonic() + (self._lease / 2 if self._has_run else 0)
        self._has_run = True
        try:
            while True:
                await self._announce()
                may_judge = time.monotonic() >= judges_from and not self._continuity.is_held
                is_amiss = may_judge and await self._look()
                await self._news.wait(
                    CLOSE_LOOK_SECONDS if is_amiss else self._lease / LOOKS_PER_LEASE
                )
        except asyncio.CancelledError:
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(SECONDS_TO_LEAVE):
                    await replicas.leave(self._store.database, self._id)
            raise

    def _note_change(self) -> None:
        self._may_have_changed = True
        self._news.ring()

    async def _announce(self) -> None:
        database, ours = self._store.database, self._announced
        if self._may_have_changed or ours is None:
            self._may_have_changed = False
            tools = [offer.tool for offer in self._registry.offers()]
            # A thousand large schemas take a while.
            ours = await asyncio.to_thread(lambda: {t.name: identity_of(t) for t in tools})
        is_known, self._announced = ours == self._announced, None
        if not (is_known and await replicas.stay(database, self._id, self._lease)):
            await replicas.announce(database, self._id, ours, self._lease)
        self._announced = ours

    async def _look(self) -> bool:
        """Whether any call waits for a tool that has changed here."""
        database, is_amiss = self._store.database, False
        for cohort in await storage.cohorts(database):
            if not ((offer := self._registry.get(cohort.name)) and offer.available):
                # Its tool changed and then went away. Nobody can approve it, so it must still end.
                if cohort.is_flagged and not await self._can_run_somewhere(cohort):
                    await self._end_some(cohort)
                continue
            ours = identity_of(offer.tool)
            if cohort.identity.digest is None:
                await storage.adopt(database, cohort.name, ours)
            elif not cohort.identity.runs_on(ours):
                is_amiss = True
                if not await self._can_run_somewhere(cohort):
                    await storage.flag(database, cohort, True, FLAGGED_AT_ONCE)
                    await self._end_some(cohort)
            elif cohort.is_flagged:
                is_amiss |= bool(await storage.flag(database, cohort, False, FLAGGED_AT_ONCE))
        return is_amiss

    async def _can_run_somewhere(self, cohort: Cohort) -> bool:
        return await replicas.any_runs(self._store.database, cohort.name, cohort.identity)

    async def _end_some(self, cohort: Cohort) -> None:
        async with self._store.locking() as (transaction, changed):
            late = await storage.lock_out_of_time(
                transaction, cohort, STARTING_TIME, ROLLBACK_TIME, ENDED_AT_ONCE
            )
            changed += (operation.fail(TOOL_CHANGED, CHANGED) for operation in late)
