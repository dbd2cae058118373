"""Reading accounts, with the very sum that a policy would see."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from handrail_review.policies.totals import EVERYONE, UNCOUNTED, Account, Total
from handrail_review.reviews.storage.totals import (
    IS_A_COUNT,
    accounts,
    holders,
    readings,
    spent_since,
)
from handrail_service.storage.database import Queries, Row

# Readings after the last approval that stands are of those that were given back, and add nothing.
_SELECT = f"""
    SELECT key, per, waiting, {spent_since(":since")} AS spent, CASE WHEN {IS_A_COUNT} THEN (
        SELECT min(at) FROM {readings} WHERE (total, key) = (account.total, account.key)
        AND at >= :since AND approved >= account.approved
    ) END AS last_uncounted_at
    FROM {accounts} AS account LEFT JOIN {holders} USING (total, key) WHERE total = :total
"""


@dataclass
class Balance:
    """An account, together with its `of_uncounted`."""

    key: str = EVERYONE
    per: list[str] | None = None
    waiting: Decimal = Decimal(0)
    spent: Decimal = Decimal(0)
    uncounted: int = 0
    last_uncounted_at: datetime | None = None


async def in_use(
    queries: Queries, total: Total, since: datetime, after: str, most: int
) -> list[Balance]:
    """The accounts in which something waits, or has happened since, by their `key`.

    Those of an earlier `per`, with more or fewer values, are left out, as no request reaches them.
    """
    listing = f"""
        {_SELECT} AND key > :after AND (waiting > 0 OR changed_at >= :since)
            AND key <> '{UNCOUNTED}' AND starts_with(key, '{EVERYONE}') = (:size = 0)
            AND coalesce(json_array_length(per), :size) = :size
        ORDER BY key LIMIT :most
    """
    values = {"total": total.name, "size": len(total.per), "after": after and after + UNCOUNTED}
    # An account has one row or two.
    return _balances(await queries.fetch(listing, since=since, most=2 * most, **values))[:most]


async def read(queries: Queries, account: Account, since: datetime) -> Balance:
    keys = [account.of_numbers.key, account.of_uncounted.key]
    reading = f"{_SELECT} AND key = ANY(:keys)"
    rows = await queries.fetch(reading, total=account.total, keys=keys, since=since)
    return _balances(rows)[0] if rows else Balance()


async def uncounted_in(queries: Queries, total: Total, since: datetime) -> int:
    """How many approvals it lacks, in any account or in none."""
    counts = f"SELECT coalesce(sum(spent), 0) FROM ({_SELECT} AND {IS_A_COUNT}) AS counts"
    return int(await queries.value(counts, total=total.name, since=since))


def _balances(rows: Iterable[Row]) -> list[Balance]:
    found: dict[str, Balance] = {}
    for row in rows:
        key = row["key"].removesuffix(UNCOUNTED)
        balance = found.setdefault(key, Balance(key))
        balance.per = balance.per or row["per"]
        if key == row["key"]:
            balance.waiting, balance.spent = row["waiting"], row["spent"]
        elif row["spent"]:
            balance.uncounted = int(row["spent"])
            balance.last_uncounted_at = row["last_uncounted_at"]
    return list(found.values())
