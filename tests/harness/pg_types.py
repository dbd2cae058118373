"""A worker asks PostgreSQL once about each of its built-in types, such as `bigint[]`.

asyncpg asks again on each connection, and in tests, where connections are young, that was a third
of the time of all statements. A connection through a pooler still asks, and so does each service
that has a process of its own.
"""

from types import SimpleNamespace

import asyncpg

_FIRST_OID_THAT_MAY_VARY = 10_000
_ask = asyncpg.Connection._introspect_types
_known = {}


async def _ask_once(connection, oids, timeout):
    if max(oids) >= _FIRST_OID_THAT_MAY_VARY or not connection._stmt_cache_enabled:
        return await _ask(connection, oids, timeout)
    if (key := frozenset(oids)) not in _known:
        _known[key], _ = await _ask(connection, oids, timeout)
    # Only a statement with no name would make asyncpg prepare its own again.
    return _known[key], SimpleNamespace(name="remembered")


def pytest_configure():
    asyncpg.Connection._introspect_types = _ask_once
