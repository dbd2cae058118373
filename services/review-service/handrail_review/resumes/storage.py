"""The messages that wait to be taken, or are leased."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import BigInteger, Column, Identity, Index, Table, Text

from handrail.models import ResumeMessage
from handrail.models.resumes import TakenResume
from handrail_review.reviews.storage import reviews
from handrail_review.reviews.storage.saving import WAKEUP_CHANNEL
from handrail_review.schema import metadata
from handrail_service.storage.database import Database, Queries, Row
from handrail_service.storage.sql import Json, Time

table = Table(
    "resumes",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("queue", Text, nullable=False),
    Column("agent", Text),
    Column("user_id", Text, nullable=False),
    Column("node_exec_id", Text, nullable=False),
    Column("message", Json, nullable=False),
    Column("stored_at", Time, nullable=False),
    Column("receipt", Text),
    # When it may next be taken.
    Column("due_at", Time, nullable=False),
    Index("resumes_in_queue", "queue", "id"),
    Index("resumes_about", "node_exec_id"),
    Index("resumes_receipt", "receipt", postgresql_where="receipt IS NOT NULL"),
)

# The lock makes an erasure of the review come wholly before this, or find the row.
_ADD = f"""
    WITH review AS (
        SELECT agent, erased_by FROM {reviews.table}
        WHERE node_exec_id = :node_exec_id AND user_id = :user_id FOR KEY SHARE
    ), added AS (
        INSERT INTO {table} (queue, agent, user_id, node_exec_id, message, stored_at, due_at)
        SELECT :queue, coalesce((SELECT agent FROM review), :agent), :user_id, :node_exec_id,
            :message, now(), now()
        WHERE NOT EXISTS (SELECT FROM review WHERE erased_by IS NOT NULL)
    )
    SELECT pg_notify('{WAKEUP_CHANNEL}', :key)
"""
_OF_AGENT = "queue = :queue AND (:agent::text IS NULL OR agent = :agent)"
_DUE = f"""
    SELECT id, user_id FROM {table} WHERE {_OF_AGENT} AND id > :after AND due_at <= now()
    ORDER BY id LIMIT :most
"""
_LEASE = f"""
    WITH due AS MATERIALIZED (
        SELECT id AS due_id FROM {table} WHERE id = ANY(:ids) AND due_at <= now()
        ORDER BY id LIMIT :most FOR UPDATE SKIP LOCKED
    ), leased AS (
        UPDATE {table} SET receipt = gen_random_uuid(), due_at = now() + :lease::interval
        FROM due WHERE id = due_id RETURNING id, receipt, message
    )
    SELECT receipt, message FROM leased ORDER BY id
"""
_HELD = f"{_OF_AGENT} AND receipt = ANY(:receipts)"
_RENEW = f"UPDATE {table} SET due_at = now() + :lease::interval WHERE {_HELD} RETURNING receipt"
_END = f"DELETE FROM {table} WHERE {_HELD} RETURNING receipt"
_FORGET = f"DELETE FROM {table} WHERE stored_at < now() - :age::interval RETURNING queue"


def wakeup_key(queue: str) -> str:
    return f"resumes {queue}"


async def add(database: Database, queue: str, message: ResumeMessage, agent: str | None) -> None:
    """Store a message under its review's agent, or under `agent` if it has no review."""
    await database.look_up(
        _ADD,
        queue=queue,
        agent=agent,
        user_id=message.user_id,
        node_exec_id=message.node_exec_id,
        message=message.model_dump(mode="json", include=set(ResumeMessage.model_fields)),
        key=wakeup_key(queue),
    )


async def due(queries: Queries, queue: str, agent: str | None, after: int, most: int) -> list[Row]:
    """The `id` and `user_id` of the oldest that nobody holds. With no `agent`, anyone's."""
    return await queries.fetch(_DUE, queue=queue, agent=agent, after=after, most=most)


async def lease(
    queries: Queries, ids: Sequence[int], most: int, lease: timedelta
) -> list[TakenResume]:
    rows = await queries.fetch(_LEASE, ids=ids, most=most, lease=lease)
    return [TakenResume(**row) for row in rows]


async def renew(
    queries: Queries, queue: str, agent: str | None, receipts: list[str], lease: timedelta
) -> list[str]:
    rows = await queries.fetch(_RENEW, queue=queue, agent=agent, receipts=receipts, lease=lease)
    return [row["receipt"] for row in rows]


async def end(queries: Queries, queue: str, agent: str | None, receipts: list[str]) -> list[str]:
    rows = await queries.fetch(_END, queue=queue, agent=agent, receipts=receipts)
    return [row["receipt"] for row in rows]


async def forget(queries: Queries, age: timedelta) -> list[str]:
    """Returns the queue of each message that it dropped."""
    return [row["queue"] for row in await queries.fetch(_FORGET, age=age)]


async def erase(transaction: Queries, ids: Sequence[str]) -> None:
    """Drop the messages about these reviews and calls."""
    await transaction.fetch(f"DELETE FROM {table} WHERE node_exec_id = ANY(:ids)", ids=ids)
