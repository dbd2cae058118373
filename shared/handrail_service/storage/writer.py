"""Writing a change: its rows all commit, or it learns that it lost a race.

Changes that arrive while a transaction is under way share the next one. Each statement then makes
one round trip for all their rows, and they wait for the disk once.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import wraps
from itertools import chain
from random import uniform
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import asyncpg

from handrail.errors import ApiError, Unavailable
from handrail_service.storage.database import Connection, Database, Row
from handrail_service.storage.groups import Groups

# A larger change goes alone, so that it keeps no other waiting.
MAX_SHARED_BYTES = 64 * 1024
# Each conflict means that another writer got through, so few attempts are ever needed.
MAX_ATTEMPTS = 50

# Nothing slow happens between a change's statements, so a long pause means a frozen replica.
ALONE = {"idle_in_transaction_session_timeout": "5s"}
# If one row is locked, the group fails soon, and each of its changes is tried alone.
SHARED_LOCK_TIMEOUT = "250ms"
_SHARED = ALONE | {"lock_timeout": SHARED_LOCK_TIMEOUT}
# A condition that always holds, for a whole statement. In a transaction, `lock_timeout` is null.
LIMIT_LOCK_WAITS = (
    "(:lock_timeout::text IS NULL OR set_config('lock_timeout', :lock_timeout, true) IS NOT NULL)"
)

P = ParamSpec("P")
T = TypeVar("T")
Settings = dict[str, str]


class Conflict(Exception):
    """What a change was decided on has changed. Nothing was stored: read, and decide again."""


@dataclass(frozen=True, eq=False)
class Statement:
    sql: str
    fenced: bool = False
    """It returns a row each time that it runs. If it does not, the change has lost a race."""
    lock_order: tuple[str, ...] = ()
    """The values by which its rows are sorted, so that two writers lock them in one order."""
    is_whole: bool = False
    """It does all or nothing, and its first column says which. Alone, it needs no transaction."""


class Write(NamedTuple):
    statement: Statement
    values: Row
    size: int = 0
    """About how many bytes it stores, if they may be many."""


class SharedCommits(Generic[T]):
    """Commits small changes in groups. Each one of a group that fails is then tried alone.

    `commit` stores some changes in one transaction, with the settings that it is given.
    """

    def __init__(self, commit: Callable[[list[T], Settings], Awaitable[None]]) -> None:
        self._commit = commit
        self._groups = Groups(self._commit_group)

    async def commit(self, change: T, size: int) -> None:
        if size > MAX_SHARED_BYTES or not await self._groups.join(change):
            await self._commit([change], ALONE)

    async def _commit_group(self, changes: list[T]) -> list[bool]:
        try:
            await self._commit(changes, _SHARED)
        except Exception as error:
            is_final = isinstance(error, Conflict) and len(changes) == 1
            if is_final or isinstance(error, Unavailable):
                raise
            return [False] * len(changes)
        return [True] * len(changes)


class Writer:
    """Runs writes in the order of `statements`, which is the order in which tables are locked."""

    def __init__(self, database: Database, statements: Sequence[Statement]) -> None:
        self._database = database
        self._statements = statements
        self._listeners: list[tuple[Statement, Callable[[list[Row]], None]]] = []
        self._commits = SharedCommits(self._commit_all)
        self._wholes = {each: Groups(self._commit_wholes) for each in statements if each.is_whole}

    def after(self, statement: Statement, listener: Callable[[list[Row]], None]) -> None:
        """Call `listener` with a statement's values, after each commit that ran it."""
        self._listeners.append((statement, listener))

    async def commit(self, change: Iterable[Write]) -> None:
        """Store all of a change or, raising `Conflict`, none of it."""
        writes = list(change)
        size = sum(write.size for write in writes)
        is_whole = len(writes) == 1 and writes[0].statement.is_whole
        # Under a stricter isolation, it would miss what commits while it waits for its table.
        if is_whole and size <= MAX_SHARED_BYTES and self._database.reads_committed:
            is_stored = await self._wholes[writes[0].statement].join(writes[0])
            if is_stored is None:
                await self._commit_all([writes], ALONE)
            elif not is_stored:
                raise Conflict
        elif writes:
            await self._commits.commit(writes, size)

    @asynccontextmanager
    async def transaction(
        self, settings: Settings = ALONE
    ) -> AsyncIterator[tuple[Connection, list[Write]]]:
        """For a change that must lock and read first. The list's writes run as the block ends."""
        writes: list[Write] = []
        async with self._database.transaction(**settings) as connection:
            yield connection, writes
            try:
                written = await self._run(connection, writes)
            except asyncpg.DeadlockDetectedError:
                raise Conflict from None
        self._tell_listeners(written)

    def _tell_listeners(self, written: dict[Statement, list[Row]]) -> None:
        for statement, listener in self._listeners:
            if statement in written:
                listener(written[statement])

    async def _run(self, connection: Connection, writes: list[Write]) -> dict[Statement, list[Row]]:
        due: dict[Statement, list[Write]] = defaultdict(list)
        for write in writes:
            due[write.statement].append(write)
        if unknown := due.keys() - self._statements:
            raise LookupError(f"Not in the writer's order: {unknown.pop().sql}")
        written = {}
        for statement in filter(due.__contains__, self._statements):
            batch = _in_lock_order(due[statement], statement.lock_order)
            written[statement] = [write.values for write in batch]
            returned = await connection.fetch_each(statement.sql, written[statement])
            if statement.fenced and len(returned) != len(batch):
                raise Conflict
            if statement.is_whole and not all(map(_is_stored, returned)):
                raise Conflict
        return written

    async def _commit_all(self, changes: list[list[Write]], settings: Settings) -> None:
        async with self.transaction(settings) as (_, writes):
            writes += chain.from_iterable(changes)

    async def _commit_wholes(self, writes: list[Write]) -> Sequence[bool | None]:
        """Whether each was stored, or None for all if each is to be tried alone."""
        statement = writes[0].statement
        batch = _in_lock_order(writes, statement.lock_order)
        values: list[Row] = [{**w.values, "lock_timeout": SHARED_LOCK_TIMEOUT} for w in batch]
        try:
            rows = await self._database.fetch_each(statement.sql, values)
        except asyncpg.PostgresError:  # Not an outage, after which they may have been stored.
            return [None] * len(writes)
        except Unavailable as outage:
            if isinstance(outage.__cause__, asyncpg.DeadlockDetectedError):
                return [None] * len(writes)
            raise
        self._tell_listeners({statement: values})
        row_of = dict(zip(map(id, batch), rows, strict=True))
        return [_is_stored(row_of[id(write)]) for write in writes]


def again_on_conflict(command: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Run a command again, from its first read, for as long as other writers come first."""

    @wraps(command)
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        for number in range(MAX_ATTEMPTS):
            try:
                return await command(*args, **kwargs)
            except Conflict:
                await asyncio.sleep(uniform(0, number * 0.002))
        raise ApiError(503, "contended", "It keeps changing; try again", {"Retry-After": "1"})

    return run


def _is_stored(row_of_a_whole: Row) -> bool:
    return bool(next(iter(row_of_a_whole.values())))


def _in_lock_order(writes: list[Write], names: tuple[str, ...]) -> list[Write]:
    return sorted(writes, key=lambda write: [write.values[n] for n in names]) if names else writes
