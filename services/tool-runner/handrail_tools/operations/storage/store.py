"""Reading operations, and saving each change of one with its messages and wake-ups."""

from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import compress
from typing import Any

from handrail.errors import Unavailable
from handrail.models import OperationStatus as Status
from handrail_service.storage.database import Database, Queries
from handrail_service.storage.groups import Groups
from handrail_service.storage.pages import Page
from handrail_service.storage.sql import equal
from handrail_service.storage.writer import ALONE, MAX_SHARED_BYTES, SHARED_LOCK_TIMEOUT, Conflict
from handrail_tools.operations.change import Limits, change_of
from handrail_tools.operations.operation import Claim, Operation, now
from handrail_tools.operations.storage import saving, table
from handrail_tools.operations.storage.saving import Save, Saved

# The keys that wake a replica, beside operation ids.
QUEUE_GREW = "queue"
RUN_WAS_STOPPED = "stop"

Listener = Callable[[list[str]], None]
"""Is given the lanes of the outbox that a commit added messages to."""


class OperationStore:
    def __init__(
        self,
        database: Database,
        limits: Limits,
        count: Callable[[str, str], None] = lambda *_: None,
    ) -> None:
        """`count` is given the tool and the status of each call that ends."""
        self.database = database
        self._count = count
        self._limits = limits
        self._groups = Groups(self._commit_group)
        self._listeners: list[Listener] = []

    def after_commit(self, listener: Listener) -> None:
        self._listeners.append(listener)

    async def read(self, id: str) -> Operation | None:
        return await table.first(self.database, table.WITH_ID, id=id)

    async def reread(self, operation: Operation) -> Operation:
        return await self.read(operation.id) or operation

    async def with_key(self, user_id: str, session_id: str, tool_call_id: str) -> Operation | None:
        key = {"user_id": user_id, "session_id": session_id, "tool_call_id": tool_call_id}
        return await table.first(self.database, table.WITH_KEY, **key)

    async def page(
        self, filters: dict[str, Any], cursor: str | None, limit: int
    ) -> Page[Operation]:
        return await table.NEWEST.page(
            self.database.unhurried, equal(filters), limit=limit, cursor=cursor, **filters
        )

    async def add(self, new: Operation) -> Operation:
        """Store a new operation; or return the one that already has its key."""
        while True:
            try:
                await self._commit(self._save_of(new, is_new=True))
                return new
            except Conflict:
                # Keys are never deleted, so if none has this one, the write lost a deadlock.
                if holder := await self.with_key(*new.key):
                    return holder

    async def save(
        self, operation: Operation, *, stops_a_run: bool = False, due_in: float | None = None
    ) -> None:
        """Store an operation's next version, or raise `Conflict`.

        With `due_in`, one that is queued is not taken for that many seconds.
        """
        wakes = RUN_WAS_STOPPED if stops_a_run else None
        save = self._save_of(operation, is_new=False, wakes=wakes)
        if due_in:
            save = save._replace(change=replace(save.change, due_in=due_in))
        await self._commit(save)

    async def save_or_reread(self, operation: Operation) -> Operation:
        """`operation` once it is stored; or, if another change came first, what that left."""
        try:
            await self.save(operation)
        except Conflict:
            return await self.reread(operation)
        return operation

    @asynccontextmanager
    async def locking(
        self, *, to_add: bool = False
    ) -> AsyncIterator[tuple[Queries, list[Operation]]]:
        """A transaction to take locks in, and a list of operations to save or add as it ends."""
        changed: list[Operation] = []
        async with self._transaction() as (transaction, saves):
            yield transaction, changed
            saves += (self._save_of(operation, is_new=to_add) for operation in changed)

    # The rest set a column that `Operation` does not have, and so make no new version.

    async def postpone(self, claims: Collection[Claim], seconds: float) -> set[Claim]:
        """Move `due_at`, which renews a lease. Returns those of the claims that still stand."""
        # In the order in which saving locks rows, so that the two never deadlock.
        rows = [claim._asdict() | {"due_in": seconds} for claim in sorted(claims)]
        return {Claim(**row) for row in await self.database.fetch_each(table.POSTPONE, rows)}

    async def mark_watched(self, id: str) -> None:
        await self.database.fetch(table.MARK_WATCHED, id=id)

    async def mark_delivered(self, id: str) -> None:
        await self.database.fetch(table.MARK_DELIVERED, id=id, now=now())

    async def set_resume_queue(self, id: str, queue: str) -> bool:
        """False if it has ended. Otherwise the row's lock makes its ending see the queue."""
        return bool(await self.database.fetch(table.SET_RESUME_QUEUE, id=id, queue=queue))

    async def _commit(self, save: Save) -> None:
        """Changes that arrive while others are being saved go together, in one round trip."""
        is_small = sum(len(each.body) for each in save.change.messages) <= MAX_SHARED_BYTES
        is_saved = await self._groups.join(save) if is_small else None
        if is_saved is None:
            async with self._transaction() as (_, saves):
                saves.append(save)
        elif not is_saved:
            raise Conflict

    async def _commit_group(self, saves: list[Save]) -> Sequence[bool | None]:
        """If one of them fails, or its row is locked, each gets None, and is tried alone."""
        try:
            async with self.database.connection() as connection:
                saved = await saving.save(connection, saves, SHARED_LOCK_TIMEOUT)
        except Unavailable:
            raise
        except Exception:
            return [None] * len(saves)
        self._announce(saves, saved)
        return saved.which

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[tuple[Queries, list[Save]]]:
        saves: list[Save] = []
        async with self.database.transaction(**ALONE) as locked:
            yield locked, saves
            if not saves:
                return
            if not all((saved := await saving.save(locked, saves)).which):
                raise Conflict
        self._announce(saves, saved)

    def _announce(self, saves: list[Save], saved: Saved) -> None:
        for operation in (each.change.operation for each in compress(saves, saved.which)):
            if operation.status.is_final and not operation.settled_by:
                self._count(operation.tool_name, operation.status)
        if saved.lanes:
            for listener in self._listeners:
                listener(saved.lanes)

    def _save_of(self, operation: Operation, is_new: bool, wakes: str | None = None) -> Save:
        is_queued = operation.status is Status.QUEUED
        change = change_of(operation, self._limits)
        return Save(change, is_new, QUEUE_GREW if is_queued else wakes)
