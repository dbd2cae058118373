"""Reading accounts, with the very sum that a policy would see."""

from datetime import datetime

from handrail_review.reviews.storage.totals import accounts, holders, spent_since
from handrail_service.storage.database import Queries, Row

_SELECT = f"""
    SELECT key, per, waiting, {spent_since(":since")} AS spent
    FROM {accounts} AS account LEFT JOIN {holders} USING (total, key) WHERE total = :total
"""


async def in_use(queries: Queries, total: str, since: datetime, after: str, most: int) -> list[Row]:
    """The accounts in which something waits, or has happened since, by their `key`."""
    listing = f"""
        {_SELECT} AND key > :after AND (waiting > 0 OR changed_at >= :since)
        ORDER BY key LIMIT :most
    """
    return await queries.fetch(listing, total=total, since=since, after=after, most=most)


async def read(queries: Queries, total: str, key: str, since: datetime) -> Row | None:
    return await queries.first(f"{_SELECT} AND key = :key", total=total, key=key, since=since)
