"""An empty, migrated database for each test.

Copying a database and warming new connections to it costs more than most tests do. So a worker
empties its last one, and `serve`d services take over the connections of those before them. A
database whose tables, settings or statistics a test has changed is replaced.
"""

import asyncio
import contextlib
import secrets

import asyncpg
import pytest

from handrail_cli.database import migrate_all
from handrail_service.storage.database import Database
from tests.harness.infra import RunningPostgres
from tests.harness.servers import complete, server_for, with_path

_CATALOGS = (
    *("pg_namespace", "pg_class", "pg_attribute", "pg_attrdef", "pg_constraint", "pg_trigger"),
    *("pg_proc", "pg_statistic", "pg_default_acl", "pg_db_role_setting"),
)
# Any change to a row of a catalog gives it a new `xmin`.
_SHAPE = "SELECT " + ", ".join(
    f"(SELECT count(*) || '/' || sum(xmin::text::bigint) FROM {name})" for name in _CATALOGS
)
_OURS = "relnamespace::regnamespace::text LIKE 'handrail%'"
_TABLES_IN_USE = f"""
    SELECT oid::regclass::text FROM pg_class
    WHERE relkind = 'r' AND {_OURS} AND pg_relation_size(oid) > 0
"""
_RESTART_SEQUENCES = f"SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S' AND {_OURS}"
_END_OTHER_SESSIONS = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND pid <> ALL($1::int[])
"""
# A setting of the database reaches only connections that are opened after it.
_HAS_NO_SETTINGS = """
    SELECT NOT EXISTS (SELECT FROM pg_db_role_setting JOIN pg_database ON oid = setdatabase
    WHERE datname = current_database())
"""
_LOST = (OSError, asyncpg.InterfaceError, asyncpg.PostgresError)
_MOST_SPARES = 8

_spares = {}
"""Idle connections, by their loop and their database's URL."""


class _WarmDatabase(Database):
    async def _connect(self):
        spares = _spares.get((asyncio.get_running_loop(), self.url), [])
        while spares:
            connection = spares.pop()
            with contextlib.suppress(*_LOST):
                if await connection.value(_HAS_NO_SETTINGS):
                    self.reads_committed = True
                    return connection
            connection.driver.terminate()
        return await super()._connect()

    def close(self):
        spares = _spares.get((asyncio.get_running_loop(), self.url))
        if spares is not None and self.reads_committed:
            while len(spares) < _MOST_SPARES and (connection := self._reuse()):
                spares.append(connection)
        super().close()


class _Reusable:
    """One database at a time on a server, copied from `template`."""

    def __init__(self, server, template):
        self._server, self._template = server, template
        self._name = None

    async def emptied(self):
        """Its URL. It is emptied only now, when all that the last test started has ended."""
        with contextlib.suppress(*_LOST):
            if self._name and await self._empty():
                return self._url
        await self.drop()
        await self._copy()
        return self._url

    async def drop(self):
        if name := self._name:
            self._name = None
            self._own.terminate()
            for connection in _spares.pop((asyncio.get_running_loop(), self._url)):
                connection.driver.terminate()
            await _drop(self._server, name)

    async def _copy(self):
        self._name = await _create(self._server, self._template)
        self._url = with_path(self._server.url, self._name)
        self._spares = _spares[asyncio.get_running_loop(), self._url] = []
        # Triggers would refuse to empty the audit log.
        settings = {"session_replication_role": "replica"}
        self._own = await asyncpg.connect(self._url, server_settings=settings)
        self._first_rows = {
            table: await self._own.fetchval(f"SELECT json_agg(t) FROM {table} t")
            for (table,) in await self._own.fetch(_TABLES_IN_USE)
        }
        self._shape = await self._own.fetchrow(_SHAPE)

    async def _empty(self):
        kept = [connection.driver.get_server_pid() for connection in self._spares]
        await self._own.execute(_END_OTHER_SESSIONS, kept)
        if await self._own.fetchrow(_SHAPE) != self._shape:
            return False
        tables = [table for (table,) in await self._own.fetch(_TABLES_IN_USE)]
        await self._own.execute(f"TRUNCATE {', '.join(tables)} CASCADE; {_RESTART_SEQUENCES}")
        for table, rows in self._first_rows.items():
            await self._own.execute(
                f"INSERT INTO {table} SELECT * FROM json_populate_recordset(null::{table}, $1)",
                rows,
            )
        self._shape = await self._own.fetchrow(_SHAPE)
        return True


async def _execute(server, statement):
    connection = await asyncpg.connect(server.url)
    try:
        await connection.execute(statement)
    finally:
        await connection.close()


async def _create(server, template):
    name = f"test_{secrets.token_hex(6)}"
    await _execute(server, f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
    return name


async def _drop(server, name):
    await _execute(server, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@contextlib.asynccontextmanager
async def _reusable_on(server):
    template = await _create(server, "template0")
    await migrate_all(with_path(server.url, template))
    with pytest.MonkeyPatch.context() as patch:
        for service in ("handrail_review", "handrail_tools"):
            patch.setattr(f"{service}.app.Database", _WarmDatabase)
        yield (reusable := _Reusable(server, template))
    await reusable.drop()
    await _drop(server, template)


@pytest.fixture(scope="session")
async def _own_reusable(_own_postgres):
    async with _reusable_on(_own_postgres) as reusable:
        yield reusable


@pytest.fixture(scope="session")
async def _shared_reusable(postgres):
    async with _reusable_on(postgres) as reusable:
        yield reusable


@pytest.fixture
def _reusable(request):
    is_shared = isinstance(server_for(request, "postgres")[0], RunningPostgres)
    return request.getfixturevalue("_shared_reusable" if is_shared else "_own_reusable")


@pytest.fixture
async def database_url(_reusable):
    return await _reusable.emptied()


@pytest.fixture
def empty_database_url(request):
    server, revive = server_for(request, "postgres")
    name = complete(_create(server, "template0"))
    yield with_path(server.url, name)
    revive()
    complete(_drop(server, name))
