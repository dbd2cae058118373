"""The tools that each replica has, so that one can tell a rolling deploy from a finished one."""

from collections.abc import Mapping

from sqlalchemy import Column, Table, Text

from handrail_service.storage.database import Queries
from handrail_service.storage.sql import Json, Time
from handrail_tools.operations.versions import Identity
from handrail_tools.schema import metadata

table = Table(
    "replicas",
    metadata,
    Column("id", Text, primary_key=True),
    # The digest and the version of each, by name.
    Column("tools", Json, nullable=False),
    Column("alive_until", Time, nullable=False),
)

_UNTIL = "clock_timestamp() + make_interval(secs => :seconds)"
_ANNOUNCE = f"""
    WITH gone AS (DELETE FROM {table} WHERE id <> :id AND alive_until < now() - interval '1 hour')
    INSERT INTO {table} VALUES (:id, :tools, {_UNTIL})
    ON CONFLICT (id) DO UPDATE SET tools = excluded.tools, alive_until = excluded.alive_until
"""
_STAY = f"UPDATE {table} SET alive_until = {_UNTIL} WHERE id = :id RETURNING true"
_IDENTITIES = f"SELECT tools -> :name::text AS identity FROM {table} WHERE alive_until > now()"


async def announce(
    queries: Queries, id: str, tools: Mapping[str, Identity], seconds: float
) -> None:
    listed = {name: list(identity) for name, identity in tools.items()}
    await queries.fetch(_ANNOUNCE, id=id, tools=listed, seconds=seconds)


async def stay(queries: Queries, id: str, seconds: float) -> bool:
    """False if it must announce its tools again."""
    return bool(await queries.fetch(_STAY, id=id, seconds=seconds))


async def leave(queries: Queries, id: str) -> None:
    await queries.fetch(f"DELETE FROM {table} WHERE id = :id", id=id)


async def any_runs(queries: Queries, name: str, made_for: Identity) -> bool:
    """Whether a living replica has a tool of this name on which such a call may run."""
    rows = await queries.fetch(_IDENTITIES, name=name)
    return any(made_for.runs_on(Identity(*row["identity"])) for row in rows if row["identity"])
