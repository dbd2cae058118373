"""The table of the messages that people have in Slack, so that each can be rewritten."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Column, Index, Table, Text

from handrail_review.schema import metadata
from handrail_service.storage.database import Queries
from handrail_service.storage.sql import Time

table = Table(
    "slack_messages",
    metadata,
    Column("id", Text, primary_key=True),
    Column("node_exec_id", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("ts", Text),
    Column("created_at", Time, nullable=False),
    Column("ended_at", Time),
    Column("access", Text),
    Index("slack_messages_open", "user_id", postgresql_where="ended_at IS NULL"),
    Index("slack_messages_review", "node_exec_id", "user_id"),
)


class Message(NamedTuple):
    id: str
    node_exec_id: str
    user_id: str
    channel: str
    ts: str | None
    """Slack's name for it. None from just before it is posted until Slack has answered."""
    created_at: datetime
    ended_at: datetime | None
    """Since when it has shown an ended review, and so nothing that an erasure removes."""
    access: str | None
    """Its reader's `Recipient.access` when it was last written. If that changes, it is updated."""


async def read(queries: Queries, id: str) -> Message | None:
    row = await queries.first(f"SELECT * FROM {table} WHERE id = :id", id=id)
    return Message(**row) if row else None


async def add(queries: Queries, id: str, review_id: str, user_id: str, channel: str) -> Message:
    adding = f"""
        INSERT INTO {table} (id, node_exec_id, user_id, channel, created_at)
        VALUES (:id, :review, :user, :channel, now())
        ON CONFLICT (id) DO UPDATE SET channel = :channel RETURNING *
    """
    (row,) = await queries.fetch(adding, id=id, review=review_id, user=user_id, channel=channel)
    return Message(**row)


async def before(queries: Queries, message: Message, spared: int) -> list[Message]:
    """The same person's earlier messages about the same review, but for the newest `spared`."""
    earlier = f"""
        SELECT * FROM {table}
        WHERE node_exec_id = :node_exec_id AND user_id = :user_id AND created_at < :created_at
        ORDER BY created_at DESC OFFSET :spared
    """
    rows = await queries.fetch(earlier, spared=spared, **message._asdict())
    return [Message(**row) for row in rows]


async def note_posted(queries: Queries, id: str, ts: str) -> None:
    noting = f"UPDATE {table} SET ts = :ts, ended_at = NULL WHERE id = :id"
    await queries.fetch(noting, id=id, ts=ts)


async def note_access(queries: Queries, id: str, access: str) -> None:
    await queries.fetch(f"UPDATE {table} SET access = :access WHERE id = :id", id=id, access=access)


async def note_ended(queries: Queries, id: str) -> None:
    await queries.fetch(f"UPDATE {table} SET ended_at = now() WHERE id = :id", id=id)


async def remove(queries: Queries, id: str) -> None:
    await queries.fetch(f"DELETE FROM {table} WHERE id = :id", id=id)


async def keep_only_open(queries: Queries, user_ids: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Drop these people's ended messages. Gives each who has others, with those reviews' ids."""
    keeping = f"""
        WITH ended AS (DELETE FROM {table} WHERE user_id = ANY(:ids) AND ended_at IS NOT NULL)
        SELECT user_id, array_agg(DISTINCT node_exec_id) AS ids FROM {table}
        WHERE user_id = ANY(:ids) AND ended_at IS NULL GROUP BY user_id
    """
    return [(row["user_id"], row["ids"]) for row in await queries.fetch(keeping, ids=user_ids)]


async def drop_old(queries: Queries) -> None:
    await queries.fetch(f"DELETE FROM {table} WHERE ended_at < now() - interval '30 days'")
