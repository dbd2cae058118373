"""The table of how many messages each person has had lately."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Column, Integer, Table, Text

from handrail_review.messages.pace import WINDOW, Pace
from handrail_review.schema import metadata
from handrail_service.storage.database import Queries
from handrail_service.storage.sql import Time, column_names, insert_into

table = Table(
    "paces",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("since", Time, nullable=False),
    Column("sent", Integer, nullable=False),
    Column("summary_at", Time),
)

_SAVE = f"""
    {insert_into(table, column_names(table))}
    ON CONFLICT (user_id) DO UPDATE SET since = :since, sent = :sent, summary_at = :summary_at
"""


async def of(queries: Queries, ids: list[str], now: datetime) -> list[Pace]:
    rows = await queries.fetch(f"SELECT * FROM {table} WHERE user_id = ANY(:ids)", ids=ids)
    known = {row["user_id"]: Pace(**row) for row in rows}
    return [known.get(user_id) or Pace(user_id, now) for user_id in ids]


async def save(queries: Queries, paces: Iterable[Pace]) -> None:
    await queries.fetch_each(_SAVE, map(vars, paces))


async def remove(queries: Queries, user_id: str) -> None:
    await queries.fetch(f"DELETE FROM {table} WHERE user_id = :id", id=user_id)


async def drop_idle(queries: Queries) -> None:
    idle = f"DELETE FROM {table} WHERE greatest(since, summary_at) < now() - :window::interval"
    await queries.fetch(idle, window=WINDOW)
