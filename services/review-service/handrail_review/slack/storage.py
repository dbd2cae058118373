"""The columns of a person that link them to a Slack account."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from handrail_review.people.storage.people import person_in, table
from handrail_review.person import Person
from handrail_service.storage.database import Queries, Row

CODE_LIFETIME = timedelta(minutes=10)

_VOTER = f"""
    SELECT user_id, name, groups,
        coalesce(groups_seen_at > now() - :fresh::interval, false) AS is_fresh
    FROM {table} WHERE slack_user = :slack_user
"""
_UNLINK = f"""
    UPDATE {table} SET slack_user = NULL, slack_channel = NULL, code_hash = NULL,
        channel = CASE channel WHEN 'slack' THEN 'mail' ELSE channel END
"""


async def set_code(queries: Queries, user_id: str, code_hash: bytes) -> datetime | None:
    """When it expires, or None if the person is unknown. It replaces their earlier code."""
    setting = f"""
        UPDATE {table} SET code_hash = :hash, code_expires_at = now() + :lifetime::interval
        WHERE user_id = :id RETURNING code_expires_at
    """
    expiry: datetime | None = await queries.value(
        setting, id=user_id, hash=code_hash, lifetime=CODE_LIFETIME
    )
    return expiry


async def holder_of(transaction: Queries, hashes: Sequence[bytes]) -> Row | None:
    holding = f"""
        SELECT user_id, code_hash FROM {table}
        WHERE code_hash = ANY(:hashes) AND code_expires_at > now() FOR UPDATE
    """
    return await transaction.first(holding, hashes=hashes)


async def link(
    transaction: Queries, user_id: str, slack_user: str, slack_channel: str, used_code: bytes
) -> None:
    linking = f"""
        UPDATE {table} SET slack_user = :user, slack_channel = :channel, code_hash = :used,
            channel = 'slack'
        WHERE user_id = :id
    """
    await transaction.fetch(
        linking, id=user_id, user=slack_user, channel=slack_channel, used=used_code
    )


async def unlink(queries: Queries, user_id: str) -> list[str]:
    return await _unlink(queries, "user_id = :id", id=user_id)


async def unlink_rivals(queries: Queries, user_id: str, slack_user: str) -> list[str]:
    """Whoever else has this Slack account, and this user if they have another."""
    rivals = "(slack_user = :user) <> (user_id = :id)"
    return await _unlink(queries, rivals, id=user_id, user=slack_user)


async def unlink_all(queries: Queries) -> list[str]:
    await queries.fetch(f"UPDATE {table} SET code_hash = NULL WHERE code_hash IS NOT NULL")
    return await _unlink(queries, "true")


async def _unlink(queries: Queries, which: str, **values: str) -> list[str]:
    """Gives those who had been linked."""
    unlinking = f"{_UNLINK} WHERE slack_user IS NOT NULL AND {which} RETURNING user_id"
    return [row["user_id"] for row in await queries.fetch(unlinking, **values)]


async def voter(queries: Queries, slack_user: str, fresh: timedelta) -> tuple[Person, bool] | None:
    """The person who linked this account, and whether their groups were seen within `fresh`."""
    row = await queries.first(_VOTER, slack_user=slack_user, fresh=fresh)
    return (person_in(row), row["is_fresh"]) if row else None
