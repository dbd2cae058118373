"""Taking, renewing and ending resume messages."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from handrail.errors import ApiError, outside_scope
from handrail.models.resumes import LEASE_SECONDS, TakenResume
from handrail_review.resumes import storage
from handrail_service.identity.agents import TOOL_RUNNER_QUEUE, matches
from handrail_service.identity.callers import Caller
from handrail_service.process.background import Alarm
from handrail_service.storage.database import Database
from handrail_service.storage.wakeups import Wakeups

LEASE = timedelta(seconds=LEASE_SECONDS)
# A new message wakes a waiter, but the end of a lease does not.
REREAD_SECONDS = 2.0
# So that even a first take with no wait finds what was in RabbitMQ.
SECONDS_TO_CATCH_UP = 3.0
# After this long with no worker, a queue's messages are left in RabbitMQ.
IDLE_SECONDS = 90.0
MAX_QUEUES = 1000
PAGE = 500


@dataclass
class Demand:
    """When a worker last asked this replica for a queue, and whether its backlog has been moved."""

    asked_at: float = 0
    caught_up: asyncio.Event = field(default_factory=asyncio.Event)


class Resumes:
    def __init__(self, database: Database, wakeups: Wakeups, max_waiters: int) -> None:
        self.has_new_demand = Alarm()
        self._database = database
        self._wakeups = wakeups
        self._max_waiters = max_waiters
        self._demands: dict[str, Demand] = {}

    async def take(
        self,
        caller: Caller,
        queue: str,
        most: int,
        seconds: float,
        has_left: Callable[[], Awaitable[bool]],
    ) -> list[TakenResume]:
        """The caller's oldest messages, as soon as there are any, or none after `seconds`."""
        _check_may_use(caller, queue)
        wakeups = self._wakeups
        is_crowded = wakeups.held_requests >= self._max_waiters
        ends_at = time.monotonic() + (0 if is_crowded else seconds)
        with wakeups.holding_a_request(), wakeups.watch(storage.wakeup_key(queue)) as alarm:
            taken = await self._lease(caller, queue, most)
            # Only once PostgreSQL has answered: each message that is moved in vain uses up one
            # of the deliveries after which RabbitMQ drops it.
            demand = self._note_demand(queue)
            if not (taken or is_crowded or demand.caught_up.is_set()):
                with suppress(TimeoutError):
                    async with asyncio.timeout(SECONDS_TO_CATCH_UP):
                        await demand.caught_up.wait()
                taken = [] if await has_left() else await self._lease(caller, queue, most)
            while not (taken or wakeups.is_draining) and (left := ends_at - time.monotonic()) > 0:
                await alarm.wait(min(left, REREAD_SECONDS))
                if await has_left():
                    break
                taken = await self._lease(caller, queue, most)
        return taken

    async def renew(self, caller: Caller, queue: str, receipts: list[str]) -> list[str]:
        _check_may_use(caller, queue)
        return await storage.renew(self._database, queue, _agent_of(caller), receipts, LEASE)

    async def end(self, caller: Caller, queue: str, receipts: list[str]) -> list[str]:
        _check_may_use(caller, queue)
        return await storage.end(self._database, queue, _agent_of(caller), receipts)

    def demands(self) -> dict[str, Demand]:
        since = time.monotonic() - IDLE_SECONDS
        self._demands = {q: each for q, each in self._demands.items() if each.asked_at > since}
        return self._demands

    def _note_demand(self, queue: str) -> Demand:
        if queue not in self._demands:
            if len(self.demands()) >= MAX_QUEUES:
                detail = f"This replica already serves {MAX_QUEUES} resume queues"
                raise ApiError(503, "busy", detail, {"Retry-After": "30"})
            self._demands[queue] = Demand()
            self.has_new_demand.ring()
        self._demands[queue].asked_at = time.monotonic()
        return self._demands[queue]

    async def _lease(self, caller: Caller, queue: str, most: int) -> list[TakenResume]:
        """A key's users are globs, which SQL cannot match, so it looks through pages."""
        database, after = self._database, 0
        users = caller.key.users if caller.key else ["*"]
        while page := await storage.due(database, queue, _agent_of(caller), after, PAGE):
            own = [row["id"] for row in page if matches(row["user_id"], users)]
            if own and (taken := await storage.lease(database, own, most, LEASE)):
                return taken
            after = page[-1]["id"]
        return []


def _agent_of(caller: Caller) -> str | None:
    return caller.key.agent if caller.key else None


def _check_may_use(caller: Caller, queue: str) -> None:
    if queue == TOOL_RUNNER_QUEUE:
        raise ApiError(403, "forbidden", f"The queue {queue} is the tool runner's alone")
    if caller.key and queue not in caller.key.queues:
        raise outside_scope("queues", queue)
