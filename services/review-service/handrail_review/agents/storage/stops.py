"""The table of stops. A field that a stop leaves open is stored as '', which an index can find."""

from datetime import datetime

from sqlalchemy import BigInteger, Boolean, Column, Identity, Index, Table, Text

from handrail.models import Stop
from handrail.models.agents import STOP_FIELDS
from handrail_review.schema import metadata
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.pages import Listing, Page
from handrail_service.storage.sql import Json, Time, column_names, insert_into
from handrail_service.storage.writer import Statement, Write

IN_FORCE = "lifted_at IS NULL"

table = Table(
    "stops",
    metadata,
    Column("id", Text, primary_key=True),
    Column("position", BigInteger, Identity(), nullable=False),
    Column("reason", Json, nullable=False),
    *(Column(name, Text, nullable=False) for name in STOP_FIELDS),
    Column("created_by", Text, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("lifted_at", Time),
    # Set once nothing that it covers waits, and no write from before it can still commit.
    Column("swept", Boolean, nullable=False),
    Index("stops_in_force", "user_id", "agent", postgresql_where=IN_FORCE),
)

INSERT = Statement(insert_into(table, column_names(table, but=["position"])))
_IDS = f"SELECT now(), array_agg(id ORDER BY position) AS ids FROM {table} WHERE {IN_FORCE}"


def covers(agent: str, node_id: str, user_id: str, graph_exec_id: str) -> str:
    """The condition that `stop` covers what these expressions describe."""
    return f"""stop.{IN_FORCE} AND stop.user_id IN ('', {user_id}) AND stop.agent IN ('', {agent})
        AND stop.node_id IN ('', {node_id}) AND stop.graph_exec_id IN ('', {graph_exec_id})"""


def first_that(condition: str) -> str:
    """SQL for the oldest stop that meets `condition`, as JSON for `stop_in`, or null."""
    return (
        f"(SELECT to_json(stop) FROM {table} AS stop WHERE {condition} ORDER BY position LIMIT 1)"
    )


def stop_in(row: Row) -> Stop:
    return Stop(**{**row, **{name: row[name] or None for name in STOP_FIELDS}})


_NEWEST = Listing(f"SELECT * FROM {table}", "position", stop_in)


def add(stop: Stop) -> Write:
    covered = {name: getattr(stop, name) or "" for name in STOP_FIELDS}
    return Write(INSERT, stop.model_dump() | covered | {"swept": False})


async def lock(transaction: Queries, stop_id: str) -> Stop | None:
    row = await transaction.first(f"SELECT * FROM {table} WHERE id = :id FOR UPDATE", id=stop_id)
    return stop_in(row) if row else None


async def lift(queries: Queries, stop_id: str) -> Stop:
    lifting = f"UPDATE {table} SET lifted_at = clock_timestamp() WHERE id = :id RETURNING *"
    (row,) = await queries.fetch(lifting, id=stop_id)
    return stop_in(row)


async def covering(
    queries: Queries, agent: str, node_id: str, user_id: str, graph_exec_id: str
) -> Stop | None:
    """The oldest stop in force that covers such an action."""
    stop = first_that(covers(":agent", ":node_id", ":user_id", ":graph_exec_id"))
    action = {"agent": agent, "node_id": node_id, "user_id": user_id}
    (row,) = await queries.fetch(f"SELECT {stop} AS stop", **action, graph_exec_id=graph_exec_id)
    return stop_in(row["stop"]) if row["stop"] else None


async def page(queries: Queries, user_id: str | None, cursor: str | None, limit: int) -> Page[Stop]:
    """Those in force: all of them, or those that could cover one user."""
    only = [IN_FORCE, *(["user_id IN ('', :user_id)"] if user_id else [])]
    return await _NEWEST.page(queries, only, limit=limit, cursor=cursor, user_id=user_id)


async def in_force(queries: Queries) -> list[Stop]:
    rows = await queries.fetch(f"SELECT * FROM {table} WHERE {IN_FORCE} ORDER BY position")
    return [stop_in(row) for row in rows]


async def ids_in_force(queries: Queries) -> tuple[datetime, list[str]]:
    """The database's time, and the ids of the stops in force."""
    (row,) = await queries.fetch(_IDS)
    return row["now"], row["ids"] or []


async def count(queries: Queries, maker: str = "") -> tuple[int, int]:
    """How many are in force: one person's, and everyone's."""
    counts = f"""SELECT count(*) FILTER (WHERE created_by = :maker) AS theirs, count(*) AS everyones
        FROM {table} WHERE {IN_FORCE}"""
    (row,) = await queries.fetch(counts, maker=maker)
    return row["theirs"], row["everyones"]


async def mark_swept(queries: Queries, made_before: datetime) -> None:
    sweeping = (
        f"UPDATE {table} SET swept = true WHERE {IN_FORCE} AND NOT swept AND created_at < :then"
    )
    await queries.fetch(sweeping, then=made_before)


async def now_if_any_is_new(queries: Queries) -> datetime | None:
    """The database's time, if there is a stop that is not swept yet."""
    any_new = f"SELECT now() FROM {table} WHERE {IN_FORCE} AND NOT swept LIMIT 1"
    moment: datetime | None = await queries.value(any_new)
    return moment
