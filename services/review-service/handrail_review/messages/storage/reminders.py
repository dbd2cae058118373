"""The table of when each waiting review's reviewers are next reminded."""

from collections.abc import Sequence

from sqlalchemy import Column, Index, Table, Text

from handrail_review.reviews.review import Review
from handrail_review.schema import metadata
from handrail_service.storage.database import Queries
from handrail_service.storage.sql import Time

table = Table(
    "reminders",
    metadata,
    Column("node_exec_id", Text, primary_key=True),
    Column("due_at", Time, nullable=False),
    Index("reminders_due", "due_at"),
)

_TAKE = f"""
    DELETE FROM {table} WHERE node_exec_id IN (
        SELECT node_exec_id FROM {table} WHERE due_at <= now() ORDER BY due_at LIMIT :most
    ) RETURNING node_exec_id
"""
_SET = f"""
    INSERT INTO {table} (node_exec_id, due_at) VALUES (:id, now() + make_interval(secs => :every))
    ON CONFLICT (node_exec_id) DO UPDATE SET due_at = excluded.due_at
"""


async def take_due(transaction: Queries, most: int) -> list[str]:
    return [row["node_exec_id"] for row in await transaction.fetch(_TAKE, most=most)]


async def set_next(transaction: Queries, reviews: Sequence[Review]) -> None:
    each = [{"id": review.node_exec_id, "every": review.terms.remind_every} for review in reviews]
    if repeating := [row for row in each if row["every"]]:
        await transaction.fetch_each(_SET, repeating)
