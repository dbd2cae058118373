"""The tables of searches for a mention. A replica leases one for each page."""

from collections.abc import Sequence
from dataclasses import fields
from datetime import timedelta

from sqlalchemy import ARRAY, BigInteger, Column, Identity, Index, Integer, Table, Text

from handrail.models.erasures import MAX_RUNS_NAMED, MentioningRun, RunName
from handrail_review.erasure.mention import KEPT_FOR, Mention, Progress
from handrail_review.erasure.storage import leases
from handrail_review.schema import metadata
from handrail_service.internal.call_erasures import Sighting
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.pages import Listing, Page
from handrail_service.storage.sql import Json, Time, column_names, insert_into

MAX_IDS_OF_A_RUN = 20
DROPPED_AT_ONCE = 5000

table = Table(
    "mentions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("text", Json),
    Column("created_by", Text, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("finished_at", Time),
    Column("progress", Json, nullable=False),
    Column("version", Integer, nullable=False),
    # When its next page is due, or its lease ends. Null once it is done.
    Column("due_at", Time),
)
found = Table(
    "mention_runs",
    metadata,
    Column("mention_id", Text, primary_key=True),
    Column("graph_exec_id", Text, primary_key=True),
    Column("user_id", Text, primary_key=True),
    Column("position", BigInteger, Identity(), nullable=False),
    Column("agents", ARRAY(Text), nullable=False),
    Column("found_in", ARRAY(Text), nullable=False),
    Column("node_exec_ids", ARRAY(Text), nullable=False),
    Index("mention_runs_order", "mention_id", "position"),
)

_IS_KEPT = f"created_at > now() - interval '{KEPT_FOR.total_seconds()} seconds'"
_FORGET_TEXT_IF_DONE = "text = CASE WHEN :rest::interval IS NOT NULL THEN text END"
_MERGED = ", ".join(
    f"""{name} = ARRAY(
        SELECT DISTINCT unnest(known.{name} || excluded.{name}) ORDER BY 1 LIMIT {MAX_IDS_OF_A_RUN}
    )"""
    for name in ("agents", "found_in", "node_exec_ids")
)
_NOTE = f"""
    INSERT INTO {found} AS known
        (mention_id, user_id, graph_exec_id, agents, found_in, node_exec_ids)
    VALUES (:id, :user_id, :graph_exec_id, :agents, :found_in, :node_exec_ids)
    ON CONFLICT (mention_id, graph_exec_id, user_id) DO UPDATE SET {_MERGED}
"""
_DROP_OLD = f"""
    WITH old AS (SELECT id FROM {table} WHERE NOT {_IS_KEPT}), emptied AS (
        DELETE FROM {table} WHERE id IN (SELECT * FROM old)
            AND NOT EXISTS (SELECT FROM {found} WHERE mention_id = id)
    ), gone AS (
        DELETE FROM {found} WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM {found} WHERE mention_id IN (SELECT * FROM old) LIMIT {DROPPED_AT_ONCE}
        )) RETURNING true
    ) SELECT count(*) FROM gone
"""
_RUNS = Listing(
    f"SELECT * FROM {found}", "position", lambda row: MentioningRun(**row), newest_first=False
)


def _mention_in(row: Row | None) -> Mention | None:
    if row is None:
        return None
    stored = {each.name: row[each.name] for each in fields(Mention)}
    stored["progress"] = Progress.model_validate(row["progress"])
    return Mention(**stored)


async def add(transaction: Queries, mention: Mention) -> None:
    values = vars(mention) | {"progress": dict(mention.progress), "due_at": mention.created_at}
    await transaction.fetch(insert_into(table, column_names(table)), **values)


async def count_running(transaction: Queries) -> int:
    """No other is added until the transaction has ended."""
    await transaction.lock("handrail_review.mentions")
    return int(await transaction.value(f"SELECT count(due_at) FROM {table} WHERE {_IS_KEPT}"))


async def read(queries: Queries, id: str) -> Mention | None:
    reading = f"SELECT * FROM {table} WHERE id = :id AND {_IS_KEPT}"
    return _mention_in(await queries.first(reading, id=id))


async def take(queries: Queries) -> Mention | None:
    return _mention_in(await leases.take(queries, table, _IS_KEPT))


async def save(
    transaction: Queries, mention: Mention, sightings: Sequence[Sighting], rest: timedelta | None
) -> None:
    row = vars(mention) | {"progress": dict(mention.progress)}
    await leases.release(transaction, table, row, rest, _FORGET_TEXT_IF_DONE)
    if sightings:
        await transaction.fetch_each(_NOTE, [_row_of(mention, each) for each in sightings])


def _row_of(mention: Mention, sighting: Sighting) -> Row:
    return dict(sighting.run) | {
        "id": mention.id,
        "agents": [sighting.agent] if sighting.agent else [],
        "found_in": sorted(set(sighting.places)),
        "node_exec_ids": [sighting.node_exec_id] if sighting.node_exec_id else [],
    }


async def runs(queries: Queries, id: str, cursor: str | None) -> Page[MentioningRun]:
    its = ["mention_id = :id"]
    return await _RUNS.page(queries, its, limit=MAX_RUNS_NAMED, cursor=cursor, id=id)


async def count_runs(queries: Queries, id: str) -> int:
    return int(await queries.value(f"SELECT count(*) FROM {found} WHERE mention_id = :id", id=id))


async def runs_among(queries: Queries, id: str, run_ids: Sequence[str]) -> list[RunName]:
    among = f"SELECT * FROM {found} WHERE mention_id = :id AND graph_exec_id = ANY(:run_ids)"
    return [RunName(**row) for row in await queries.fetch(among, id=id, run_ids=run_ids)]


async def drop_old(queries: Queries) -> bool:
    """Whether there may be more to drop."""
    return bool(await queries.value(_DROP_OLD))
