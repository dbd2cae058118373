"""Storing a call that must wait, unless it repeats an earlier one or there is no room for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from handrail.errors import Unavailable
from handrail_service.storage.database import Queries
from handrail_service.storage.writer import Conflict
from handrail_tools.calls import storage
from handrail_tools.calls.opening import Join
from handrail_tools.operations.operation import Operation, now
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.reviews.requests import terms_with
from handrail_tools.running.commands.backlog import Backlog


class InDoubt(Unavailable):
    """An outage that came once a call may have been stored, so that it may yet run."""


@contextmanager
def in_doubt() -> Iterator[None]:
    try:
        yield
    except Unavailable as outage:
        raise InDoubt(outage.dependency, "the call may have been stored") from outage


@dataclass
class Intake:
    store: OperationStore
    backlog: Backlog
    join_window: float

    async def add_waiting(self, new: Operation, join: Join | None) -> Operation:
        """`new` once it is stored; or the operation that it repeats or joins."""
        refusal = await self.backlog.lack_of_room(new.user_id)
        if refusal is None:
            with in_doubt():
                return await (self._add_or_join(new, join) if join else self.store.add(new))
        # A repeat takes no room.
        if earlier := await self.earlier_call(new, join):
            return earlier
        raise refusal

    async def earlier_call(self, new: Operation, join: Join | None) -> Operation | None:
        """The operation that this call repeats, or would join."""
        earlier = await self.store.with_key(*new.key)
        if earlier is None and join:
            return await self._to_join(self.store.database, new, join)
        return earlier

    async def just_ran(self, queries: Queries, new: Operation, join: Join) -> Operation | None:
        """An equal call that has just been answered. Its answer may have been lost on the way."""
        if join.key or new.read_only:
            return None
        return await storage.just_ran(queries, new, join, self._start_of_window())

    async def _add_or_join(self, new: Operation, join: Join) -> Operation:
        try:
            async with self.store.locking(to_add=True) as (transaction, added):
                await storage.lock_out_equal_calls(transaction, new)
                if same := await self._to_join(transaction, new, join):
                    return same
                if earlier := await self.just_ran(transaction, new, join):
                    new = replace(new, review_terms=terms_with(new, repeat_of=earlier.id))
                added.append(new)
        except Conflict:
            return await self.store.add(new)
        return new

    async def _to_join(self, queries: Queries, new: Operation, join: Join) -> Operation | None:
        same = await storage.to_join(queries, new, join, self._start_of_window())
        return None if same is None or join.passes_over(same, new) else same

    def _start_of_window(self) -> datetime:
        return now() - timedelta(seconds=self.join_window)
