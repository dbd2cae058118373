"""Running the statements of every request straight on asyncpg.

SQLAlchemy builds and compiles them, once. Running them through it too would cost four times the
processor time of the driver alone. Their own connections also keep a slow search or export from
holding up a decision.
"""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import asyncpg
from sqlalchemy import Select
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg

from handrail import jsontext
from handrail.service.database import POOL_TIMEOUT, connect, outages_as_unavailable


class Compiled:
    def __init__(self, statement: Select[*tuple[Any, ...]]) -> None:
        compiled = statement.compile(dialect=PGDialect_asyncpg())  # type: ignore[no-untyped-call]
        self._sql = str(compiled)
        self._names = compiled.positiontup or []
        binds = compiled.binds.items()
        self._constants = {name: bind.value for name, bind in binds if not bind.required}

    def bind(self, values: Mapping[str, Any]) -> list[Any]:
        """The SQL followed by its arguments, as asyncpg takes them."""
        named = {**self._constants, **values}
        return [self._sql, *(named[name] for name in self._names)]


class DirectPool:
    def __init__(self, url: str, size: int) -> None:
        self._url = url
        self._size = size
        self._pool: Any = None

    async def __aenter__(self) -> None:
        self._pool = await asyncpg.create_pool(
            min_size=0, max_size=self._size, connect=self._connect, reset=_nothing_to_reset
        )

    async def __aexit__(self, *_: object) -> None:
        self._pool.terminate()

    async def fetch(self, statement: Compiled, values: Mapping[str, Any]) -> list[Any]:
        """Run one statement as its own transaction."""
        with outages_as_unavailable():
            async with self._pool.acquire(timeout=POOL_TIMEOUT) as connection:
                rows: list[Any] = await connection.fetch(*statement.bind(values))
        return rows

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Any]:
        with outages_as_unavailable():
            acquiring = self._pool.acquire(timeout=POOL_TIMEOUT)
            async with acquiring as connection, connection.transaction():
                yield connection

    async def _connect(self, *_: Any, **__: Any) -> Any:
        connection = await connect(self._url)
        await connection.set_type_codec(
            "json",
            schema="pg_catalog",
            format="binary",
            encoder=jsontext.dumps,
            decoder=jsontext.loads_trusted,
        )
        return connection


async def _nothing_to_reset(_: Any) -> None:
    """These statements set nothing, and the pool's own reset is another round trip."""
