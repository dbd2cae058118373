"""Making, listing and ending keys and stops."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from handrail.errors import ApiError, Unavailable
from handrail.models import Key, KeyRequest, NewKey, Stop, StopRequest
from handrail_review.agents import keys, stops
from handrail_review.agents.storage import keys as key_rows
from handrail_review.agents.storage import stops as stop_rows
from handrail_review.audit import storage as audit
from handrail_review.person import decider, person
from handrail_service.continuity.guard import Continuity
from handrail_service.identity.callers import Caller, Kind
from handrail_service.identity.key_cache import KeyCache
from handrail_service.storage.database import Database
from handrail_service.storage.pages import Page
from handrail_service.storage.writer import Writer

# How far a key's last use may lag, so that a busy key does not write its row each second.
LAST_USE_STEP = timedelta(seconds=10)
SECONDS_TO_ENFORCE = 2.0


@dataclass
class Keys:
    database: Database
    writer: Writer
    continuity: Continuity
    personal_nodes: list[str]

    def __post_init__(self) -> None:
        self.recognised = KeyCache(self._recognise)

    async def create(self, caller: Caller, request: KeyRequest) -> NewKey:
        maker = decider(caller, "Making a key").user_id
        async with self.writer.transaction() as (transaction, writes):
            key = keys.new_key(request, caller, self.personal_nodes, await transaction.now())
            if key.personal:
                keys.check_room(await key_rows.count_personal(transaction, maker))
            await key_rows.add(transaction, key, keys.hash_of(key.key))
            writes += audit.append([keys.creation(key)])
        return key

    async def page(
        self, caller: Caller, agent: str | None, cursor: str | None, limit: int
    ) -> Page[Key]:
        owner = None if caller.kind in Kind.OVERSEER else caller.user_id
        return await key_rows.page(self.database.unhurried, owner, agent, cursor, limit)

    async def revoke(self, caller: Caller, key_id: str) -> Key:
        """Revoking twice is harmless."""
        async with self.writer.transaction() as (transaction, writes):
            key = await key_rows.lock(transaction, key_id)
            if not (key and keys.is_theirs(key, caller)):
                # The id is not quoted, as someone may have put the key itself in its place.
                raise ApiError(404, "not_found", "No key of yours has that id")
            if not key.revoked_at:
                key = await key_rows.revoke(transaction, key_id)
                writes += audit.append([keys.revocation(key, person(caller).user_id)])
        self.recognised.forget_all()
        return key

    async def _recognise(self, secret: str) -> Key:
        found = await key_rows.with_hash(self.database, keys.hash_of(secret))
        self.continuity.refuse_if_held()
        if found is None:
            raise keys.invalid_key("it is not one of this Handrail's")
        stored, now = found
        key = keys.in_force(stored, self.personal_nodes, now)
        if key.last_used_at is None or now - key.last_used_at > LAST_USE_STEP:
            await key_rows.note_use(self.database, key.id)
        return key


@dataclass(frozen=True)
class Stops:
    database: Database
    writer: Writer
    enforce: Callable[[], Awaitable[None]]
    """Lets the changes that began before a new stop end, and withdraws whatever waits under it."""

    async def create(self, caller: Caller, request: StopRequest) -> Stop:
        maker = decider(caller, "Stopping").user_id
        stop = stops.new_stop(request, caller, await self.database.now())
        stops.check_room(caller, *await stop_rows.count(self.database, maker))
        await self.writer.commit([stop_rows.add(stop), *audit.append([stops.creation(stop)])])
        # The stop is already in force. A background job withdraws whatever is not done in time.
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(SECONDS_TO_ENFORCE):
                await self.enforce()
        return stop

    async def page(self, caller: Caller, cursor: str | None, limit: int) -> Page[Stop]:
        whose = caller.user_id if caller.kind is Kind.MEMBER else None
        page = await stop_rows.page(self.database, whose, cursor, limit)
        return Page([stop for stop in page.items if stops.may_see(stop, caller)], page.next_cursor)

    async def lift(self, caller: Caller, stop_id: str) -> Stop:
        """Lifting twice is harmless."""
        lifter = decider(caller, "Lifting a stop").user_id
        async with self.writer.transaction() as (transaction, writes):
            stop = await stop_rows.lock(transaction, stop_id)
            if not (stop and stops.may_see(stop, caller)):
                raise ApiError(404, "not_found", f"Stop not found: {stop_id}")
            stops.check_may_lift(stop, caller)
            if not stop.lifted_at:
                stop = await stop_rows.lift(transaction, stop_id)
                writes += audit.append([stops.lifting(stop, lifter)])
        return stop
