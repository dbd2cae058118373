"""Reading accounts, with the very sum that a policy would see."""

from datetime import datetime
from decimal import Decimal

from handrail_review.policies.totals import EVERYONE, UNKNOWNS, Account, Total
from handrail_review.reviews.storage.totals import accounts, holders, spent_since
from handrail_service.storage.database import Queries, Row

UNUSED: Row = {"key": EVERYONE, "per": None, "waiting": Decimal(0), "spent": Decimal(0)}
_SELECT = f"""
    SELECT key, per, waiting, {spent_since(":since")} AS spent
    FROM {accounts} AS account LEFT JOIN {holders} USING (total, key) WHERE total = :total
"""


async def in_use(
    queries: Queries, total: Total, since: datetime, after: str, most: int
) -> list[Row]:
    """The accounts in which something waits, or has happened since, by their `key`.

    Those of an earlier `per`, with more or fewer values, are left out, as no request reaches them.
    """
    listing = f"""
        {_SELECT} AND key > :after AND (waiting > 0 OR changed_at >= :since)
            AND key NOT LIKE '%{UNKNOWNS}' AND (key = '{EVERYONE}') = (:size = 0)
            AND coalesce(json_array_length(per), :size) = :size
        ORDER BY key LIMIT :most
    """
    values = {"total": total.name, "size": len(total.per)}
    return await queries.fetch(listing, since=since, after=after, most=most, **values)


async def read(queries: Queries, account: Account, since: datetime) -> Row:
    found = await queries.first(f"{_SELECT} AND key = :key", since=since, **account._asdict())
    return found or UNUSED
