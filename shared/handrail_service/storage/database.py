"""One pool of connections a service. Statements are SQL with `:name` for each value."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Mapping,
)
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

import asyncpg
import msgspec

from handrail.errors import Unavailable, describe
from handrail_service.process.fairness import FairSemaphore
from handrail_service.storage.connecting import connect, is_direct
from handrail_service.storage.groups import Groups

POOL_TIMEOUT = 15.0
SECONDS_TO_CANCEL = 2.0
# A frozen replica must not hold its locks for ever. A pooler would refuse this for a whole session.
_EACH_TRANSACTION = {"idle_in_transaction_session_timeout": "15s"}

_READS_COMMITTED = "SELECT WHERE current_setting('transaction_isolation') = 'read committed'"

# SQLSTATE classes: connection, sign-in, no such database, deadlock, resources, shutdown, I/O.
_OUTAGES = ("08", "25P03", "25006", "28", "3D", "40", "53", "57", "58")
_NOT_MIGRATED = ("3F000", "42P01")
_PLACEHOLDER = re.compile(r"(?<![:\w]):([a-z_]\w*)")

Row = Mapping[str, Any]


@contextmanager
def outages_as_unavailable() -> Iterator[None]:
    try:
        yield
    except (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
        raise Unavailable("PostgreSQL", describe(error)) from error
    except Exception as error:
        cause = getattr(error, "orig", error)  # Migrations run through SQLAlchemy, which wraps it.
        state = getattr(cause, "sqlstate", None) or ""
        if state in _NOT_MIGRATED:
            raise Unavailable(
                "PostgreSQL", "its tables are missing or out of date; run `handrail migrate`"
            ) from error
        if state.startswith(_OUTAGES) or getattr(error, "connection_invalidated", False):
            raise Unavailable("PostgreSQL", describe(cause)) from error
        raise


@lru_cache(maxsize=1024)
def numbered(sql: str) -> tuple[str, tuple[str, ...]]:
    """The statement with `$1`, `$2` and so on, and the names that they stand for."""
    names = tuple(dict.fromkeys(_PLACEHOLDER.findall(sql)))
    return _PLACEHOLDER.sub(lambda found: f"${names.index(found[1]) + 1}", sql), names


class Queries(ABC):
    """What storage code runs its statements on: the database, or one transaction."""

    @abstractmethod
    async def fetch(self, sql: str, /, **values: Any) -> list[Row]: ...

    @abstractmethod
    async def fetch_each(self, sql: str, rows: Iterable[Row]) -> list[Row]:
        """Run a statement once for each of `rows`, in order and in one round trip."""

    async def first(self, sql: str, /, **values: Any) -> Row | None:
        return next(iter(await self.fetch(sql, **values)), None)

    async def value(self, sql: str, /, **values: Any) -> Any:
        """The first column of the first row, or None."""
        row = await self.first(sql, **values)
        return row and next(iter(row.values()))

    async def now(self) -> datetime:
        moment: datetime = await self.value("SELECT statement_timestamp()")
        return moment

    async def lock(self, name: str) -> None:
        """Take the advisory lock of this name, which is held until the transaction ends."""
        await self.fetch("SELECT pg_advisory_xact_lock(hashtextextended(:name, 0))", name=name)


class Connection(Queries):
    def __init__(self, driver: Any) -> None:
        self.driver = driver

    async def fetch(self, sql: str, /, **values: Any) -> list[Row]:
        sql, names = numbered(sql)
        found: list[Row] = await self.driver.fetch(sql, *[values[name] for name in names])
        return found

    async def fetch_each(self, sql: str, rows: Iterable[Row]) -> list[Row]:
        sql, names = numbered(sql)
        arguments = [[*map(row.__getitem__, names)] for row in rows]
        if len(arguments) == 1:  # `fetchmany` would take one more pass of the event loop.
            found: list[Row] = await self.driver.fetch(sql, *arguments[0])
        else:
            found = await self.driver.fetchmany(sql, arguments)
        return found


class Pool(Queries):
    """Runs each statement as its own transaction. An outage is raised as `Unavailable`."""

    @abstractmethod
    def connection(self) -> AbstractAsyncContextManager[Connection]: ...

    async def fetch(self, sql: str, /, **values: Any) -> list[Row]:
        async with self.connection() as connection:
            return await connection.fetch(sql, **values)

    async def fetch_each(self, sql: str, rows: Iterable[Row]) -> list[Row]:
        async with self.connection() as connection:
            return await connection.fetch_each(sql, rows)

    @asynccontextmanager
    async def transaction(self, **settings: str) -> AsyncIterator[Connection]:
        """`settings` are PostgreSQL's own, such as `lock_timeout`, and hold until its end."""
        settings = _EACH_TRANSACTION | settings
        local = "".join(f"; SET LOCAL {name} = '{value}'" for name, value in settings.items())
        async with self.connection() as connection:
            await connection.driver.execute(f"BEGIN ISOLATION LEVEL READ COMMITTED{local}")
            try:
                with outages_as_unavailable():
                    yield connection
            except Unavailable:
                raise  # The connection is dropped, which rolls back without waiting for an answer.
            except Exception:
                await connection.driver.execute("ROLLBACK")
                raise
            await connection.driver.execute("COMMIT")


class Database(Pool):
    """asyncpg's own pool starts tasks for each use, which costs as much again as a statement."""

    def __init__(self, url: str, pool_size: int) -> None:
        self.url = url
        # The relay holds a connection while the broker confirms, and requests need another.
        pool_size = max(2, pool_size)
        self._permits = asyncio.Semaphore(pool_size)
        self._idle: list[Connection] = []
        self._was_direct = self._has_begun = self._has_failed = False
        self._line = asyncio.Lock()
        self._lookups: dict[str, Groups[Row, Row]] = {}
        self.unhurried: Pool = _Share(self, pool_size // 2)
        """Half of the connections, for searches and exports, which must not hold up a decision."""
        self.admissions: list[Callable[[Connection], Awaitable[None]]] = []
        """Checks that raise to refuse a connection: a new one or, while `is_in_doubt`, any."""
        self.is_in_doubt = False
        self.reads_committed = False
        """Whether a statement with no transaction is known to have the isolation of ours."""

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        await _acquire(self._permits)
        connection = None
        try:
            with outages_as_unavailable():
                connection = await (self._take() if self._has_begun else self._take_in_line())
                yield connection
        except BaseException as error:
            # It may be mid-statement, or lead to a server that is no longer the primary.
            if connection and (isinstance(error, Unavailable) or not isinstance(error, Exception)):
                connection.driver.terminate()
            raise
        finally:
            if connection:
                self._idle.append(connection)
            self._permits.release()

    def look_up(self, sql: str, /, **values: Any) -> Awaitable[Row]:
        """Run a quick statement that always gives one row, in one round trip with others of it."""
        if sql not in self._lookups:
            self._lookups[sql] = Groups(partial(self.fetch_each, sql))
        return self._lookups[sql].join(values)

    def close(self) -> None:
        while connection := self._reuse():
            connection.driver.terminate()

    async def _take_in_line(self) -> Connection:
        """Serve one caller at a time, so that jobs which start together reuse connections."""
        async with self._line:
            # In an outage they go together, or each would wait for all the time-outs before it.
            if not self._has_failed:
                try:
                    return await self._take()
                except BaseException:
                    self._has_failed = True
                    raise
                finally:
                    self._has_begun = True
        return await self._take()

    async def _take(self) -> Connection:
        connection = (reused := self._reuse()) or await self._connect()
        if reused and not self.is_in_doubt:
            return connection
        try:
            for admit in self.admissions:
                await admit(connection)
        except BaseException:
            # Close it after any failure, since a pooled connection is never checked again.
            connection.driver.terminate()
            raise
        return connection

    def _reuse(self) -> Connection | None:
        while self._idle:
            if not (connection := self._idle.pop()).driver.is_closed():
                return connection
        return None

    async def _connect(self) -> Connection:
        driver = await self._open()
        await driver.set_type_codec(
            "json",
            schema="pg_catalog",
            format="binary",
            encoder=msgspec.json.encode,
            decoder=msgspec.json.decode,
        )
        self.reads_committed = await driver.execute(_READS_COMMITTED) == "SELECT 1"
        return Connection(driver)

    async def _open(self) -> Any:
        """Keeps statements prepared only on a direct connection, since a pooler swaps sessions.

        That is chosen before connecting and known only after, so a wrong guess connects again.
        """
        expected = self._was_direct
        driver = await connect(self.url, keeps_statements=expected)
        try:
            self._was_direct = found = await is_direct(driver)
        except BaseException:
            driver.terminate()
            raise
        if found == expected:
            return driver
        driver.terminate()
        return await connect(self.url, keeps_statements=found)


class _Share(Pool):
    def __init__(self, whole: Pool, size: int) -> None:
        self._whole = whole
        self._permits = FairSemaphore("queries", total=size, each=max(1, size // 2))

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        async with self._permits.take(), self._whole.connection() as connection:
            try:
                yield connection
            except asyncio.CancelledError:
                # Only an orderly close tells PostgreSQL to give up the query.
                with suppress(Exception):
                    await connection.driver.close(timeout=SECONDS_TO_CANCEL)
                raise


async def _acquire(permits: asyncio.Semaphore) -> None:
    try:
        async with asyncio.timeout(POOL_TIMEOUT if permits.locked() else None):
            await permits.acquire()
    except TimeoutError:
        raise Unavailable("PostgreSQL", f"no connection came free in {POOL_TIMEOUT:g} s") from None
