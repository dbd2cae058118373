"""The table of erasures. A replica leases one for each batch."""

from dataclasses import fields
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Identity, Index, Integer, Table, Text

from handrail_review.erasure.erasure import RETENTION, Erasure, Progress
from handrail_review.erasure.storage import leases
from handrail_review.schema import metadata
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.pages import Listing, Page
from handrail_service.storage.sql import Json, Time, column_names, insert_into

table = Table(
    "erasures",
    metadata,
    Column("id", Text, primary_key=True),
    Column("position", BigInteger, Identity(), nullable=False),
    Column("user_id", Text),
    Column("graph_exec_id", Text),
    Column("node_exec_id", Text),
    Column("mention_id", Text),
    Column("reason", Json, nullable=False),
    Column("created_by", Text, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("finished_at", Time),
    Column("progress", Json, nullable=False),
    Column("version", Integer, nullable=False),
    # When its next batch is due, or its lease ends. Null once it is done.
    Column("due_at", Time),
    Column("in_stream", Boolean, nullable=False),
    Index("erasures_position", "position"),
    Index("erasures_user", "user_id"),
    Index("erasures_review", "node_exec_id"),
    Index("erasures_due", "due_at", postgresql_where="due_at IS NOT NULL"),
)

_IS_ASKED_FOR = f"id <> '{RETENTION}'"


def _erasure_in(row: Row) -> Erasure:
    stored = {each.name: row[each.name] for each in fields(Erasure)}
    stored["progress"] = Progress.model_validate(row["progress"])
    return Erasure(**stored)


def _as_row(erasure: Erasure) -> dict[str, Any]:
    return vars(erasure) | {"progress": erasure.progress.model_dump(mode="json")}


_NEWEST = Listing(f"SELECT * FROM {table}", "position", _erasure_in)


async def add(queries: Queries, erasure: Erasure) -> None:
    values = _as_row(erasure) | {"due_at": erasure.created_at}
    await queries.fetch(insert_into(table, column_names(table, but=["position"])), **values)


async def read(queries: Queries, id: str) -> Erasure | None:
    row = await queries.first(f"{_NEWEST.select} WHERE id = :id AND {_IS_ASKED_FOR}", id=id)
    return _erasure_in(row) if row else None


async def page(queries: Queries, cursor: str | None, limit: int) -> Page[Erasure]:
    return await _NEWEST.page(queries, [_IS_ASKED_FOR], limit=limit, cursor=cursor)


async def take(queries: Queries, by_age_too: bool) -> Erasure | None:
    row = await leases.take(queries, table, f"{_IS_ASKED_FOR} OR :by_age", by_age=by_age_too)
    return _erasure_in(row) if row else None


async def save(transaction: Queries, erasure: Erasure, rest: timedelta | None) -> None:
    await leases.release(transaction, table, _as_row(erasure), rest)


async def oldest_in_stream(queries: Queries) -> datetime | None:
    """When the first of the erasures ended whose events the stream may still hold."""
    ended: datetime | None = await queries.value(
        f"SELECT min(finished_at) FROM {table} WHERE in_stream"
    )
    return ended


async def note_gone_from_stream(queries: Queries, ended_by: datetime) -> None:
    noting = f"UPDATE {table} SET in_stream = false WHERE in_stream AND finished_at <= :ended_by"
    await queries.fetch(noting, ended_by=ended_by)
