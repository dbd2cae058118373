"""The amounts of erased reviews. Each names an account to close, once its window has passed.

An account's key is a hash of its `per` values, which a guess could confirm. It cannot go sooner,
or erasing a customer would give them a new budget.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Column, Index, Table, Text

from handrail.models import ReviewStatus
from handrail_review.erasure.erasure import Erasure
from handrail_review.erasure.remaining import KeptAmounts
from handrail_review.erasure.storage import chosen_runs
from handrail_review.reviews.storage import reviews, totals
from handrail_review.schema import metadata
from handrail_service.configuration.tables.policies import LONGEST_WINDOW
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.sql import Time

table = Table(
    "erased_amounts",
    metadata,
    Column("node_exec_id", Text, primary_key=True),
    Column("total", Text, primary_key=True),
    Column("key", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("counted_at", Time, nullable=False),
    Index("erased_amounts_owner", "user_id"),
)

# An approval's reading is made as it commits, a moment after the review's own time.
_NOTE = f"""
    INSERT INTO {table} (node_exec_id, total, key, user_id, counted_at)
    SELECT :node_exec_id, :total, :key, :user_id, coalesce(max(at), 'epoch') FROM {totals.readings}
    WHERE (total, key) = (:total, :key) AND at <= :approved_at::timestamptz + '1 minute'
    ON CONFLICT DO NOTHING
"""
# A total that has left the file may come back, with any window.
_WINDOW = f"""coalesce(
    (:windows::interval[])[array_position(:totals::text[], total)], '{LONGEST_WINDOW} seconds'
)"""
_TAKE_PAST = f"""
    DELETE FROM {table} WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM {table} WHERE counted_at < now() - {_WINDOW}
        LIMIT :most FOR UPDATE SKIP LOCKED
    )) RETURNING total, key, {_WINDOW} AS window
"""


async def note(transaction: Queries, erased: Sequence[Row]) -> None:
    rows = [
        {**row, **amount, "approved_at": row["reviewed_at"] if is_approved else None}
        for row in erased
        for is_approved in [row["status"] == ReviewStatus.APPROVED]
        for amount in row["amounts"] or ()
    ]
    if rows:
        await transaction.fetch_each(_NOTE, rows)
        await totals.forget_holders(transaction, rows)


async def forget_unused_holders(transaction: Queries) -> None:
    """An edit can move an amount to another account, and no review then leads to the first."""
    await transaction.fetch(f"""
        DELETE FROM {totals.holders} WHERE (total, key) IN (
            SELECT total, key FROM {totals.holders} AS holder
            JOIN {totals.accounts} USING (total, key)
            WHERE waiting = 0 AND approved = 0 FOR UPDATE OF holder SKIP LOCKED
        )
    """)


async def forget_past(transaction: Queries, windows: Mapping[str, timedelta], most: int) -> int:
    """An account that still holds other amounts stays open, for their sake."""
    past = await transaction.fetch(_TAKE_PAST, most=most, **_named(windows))
    if past:
        await totals.close_if_empty(transaction, past)
    return len(past)


async def kept(queries: Queries, erasure: Erasure, windows: Mapping[str, timedelta]) -> KeptAmounts:
    covered = "user_id = :user_id" if erasure.user_id else "node_exec_id = :node_exec_id"
    if erasure.is_by_runs:
        covered = f"""
            node_exec_id IN (SELECT node_exec_id FROM {reviews.table} WHERE {chosen_runs.IS_ERASED})
        """
    counting = f"SELECT count(*), max(counted_at + {_WINDOW}) FROM {table} WHERE {covered}"
    (row,) = await queries.fetch(counting, **vars(erasure), **_named(windows))
    return KeptAmounts(*row.values())


def _named(windows: Mapping[str, timedelta]) -> dict[str, Any]:
    return {"totals": list(windows), "windows": list(windows.values())}
