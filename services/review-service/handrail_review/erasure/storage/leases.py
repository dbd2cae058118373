"""Work that any replica may continue: a row is leased for one step, and `version` is the fence."""

from datetime import timedelta
from typing import Any

from sqlalchemy import Table

from handrail_service.storage.database import Queries, Row
from handrail_service.storage.writer import Conflict

LEASE = timedelta(seconds=10)


async def take(queries: Queries, table: Table, only: str, **values: Any) -> Row | None:
    """The row that has been due the longest, so that several advance side by side."""
    taking = f"""
        UPDATE {table} SET version = version + 1, due_at = now() + :lease::interval WHERE id = (
            SELECT id FROM {table} WHERE due_at <= now() AND ({only})
            ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED
        ) RETURNING *
    """
    return await queries.first(taking, lease=LEASE, **values)


async def release(
    transaction: Queries, table: Table, row: Row, rest: timedelta | None, also: str = ""
) -> None:
    """Store `progress`, or raise `Conflict` if the lease was lost. With no `rest`, it is done."""
    releasing = f"""
        UPDATE {table} SET progress = :progress, due_at = clock_timestamp() + :rest::interval,
            finished_at = CASE WHEN :rest::interval IS NULL THEN clock_timestamp() END
            {also and f", {also}"}
        WHERE id = :id AND version = :version RETURNING true
    """
    if not await transaction.fetch(releasing, rest=rest, **row):
        raise Conflict
