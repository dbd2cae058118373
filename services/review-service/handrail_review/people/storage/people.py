"""The table of people, each as their newest sign-in described them."""

from collections.abc import Sequence

from sqlalchemy import ARRAY, BigInteger, Column, Identity, Index, LargeBinary, Table, Text

from handrail.models.people import Channel, KnownPerson
from handrail_review.people.introduction import Introduction
from handrail_review.person import Person
from handrail_review.schema import metadata
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.pages import Listing, Page
from handrail_service.storage.sql import Time

table = Table(
    "people",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("position", BigInteger, Identity(), nullable=False),
    Column("name", Text),
    Column("email", Text),
    Column("groups", ARRAY(Text), nullable=False),
    Column("groups_seen_at", Time),
    Column("seen_at", Time, nullable=False),
    Column("issued_at", Time, nullable=False),
    Column("channel", Text, nullable=False, server_default="mail"),
    Column("slack_user", Text),
    Column("slack_channel", Text),
    Column("code_hash", LargeBinary),
    Column("code_expires_at", Time),
    Index("people_position", "position", unique=True),
    Index("people_groups", "groups", postgresql_using="gin"),
    Index("people_slack", "slack_user", unique=True),
    Index("people_code", "code_hash", unique=True),
)

GROUPS_THAT_COUNT = (
    "CASE WHEN groups_seen_at > now() - interval '30 days' THEN groups ELSE '{}' END"
)

# An older token that is still valid must not bring back a group that a newer one has dropped.
_REMEMBER = f"""
    INSERT INTO {table} AS known (user_id, name, email, groups, groups_seen_at, seen_at, issued_at)
    VALUES (
        :user_id, :name, :email, coalesce(:groups::text[], '{{}}'),
        CASE WHEN :groups::text[] IS NOT NULL THEN now() END, now(),
        date_trunc('second', least(to_timestamp(:issued_at), now()))
    )
    ON CONFLICT (user_id) DO UPDATE SET
        name = coalesce(:name, known.name),
        email = CASE WHEN :tells_of_email THEN :email ELSE known.email END,
        groups = coalesce(:groups::text[], known.groups),
        groups_seen_at = coalesce(excluded.groups_seen_at, known.groups_seen_at),
        seen_at = now(), issued_at = excluded.issued_at
    WHERE excluded.issued_at >= known.issued_at
"""


def seen_without(giver: str, groups: str, since: str) -> str:
    """SQL for: `giver` signed in after `since` with none of `groups`. Each argument is SQL too."""
    return f"""(coalesce(cardinality({groups}), 0) > 0 AND EXISTS (
        SELECT FROM {table} AS seen
        WHERE seen.user_id = {giver} AND seen.groups_seen_at > {since}
            AND NOT seen.groups && {groups}
    ))"""


def person_in(row: Row) -> Person:
    return Person(row["user_id"], frozenset(row["groups"]), row["name"])


def _known_in(row: Row) -> KnownPerson:
    return KnownPerson(**row, slack_linked=row["slack_user"] is not None)


_NEWEST = Listing(f"SELECT * FROM {table}", "position", _known_in)


async def remember(queries: Queries, introduction: Introduction) -> None:
    await queries.fetch(_REMEMBER, **introduction._asdict())


async def read(queries: Queries, user_id: str) -> KnownPerson | None:
    row = await queries.first(f"SELECT * FROM {table} WHERE user_id = :id", id=user_id)
    return _known_in(row) if row else None


async def page(queries: Queries, cursor: str | None, limit: int) -> Page[KnownPerson]:
    return await _NEWEST.page(queries, [], limit=limit, cursor=cursor)


async def names_of(queries: Queries, ids: Sequence[str]) -> dict[str, str]:
    named = f"SELECT user_id, name FROM {table} WHERE user_id = ANY(:ids) AND name IS NOT NULL"
    return {row["user_id"]: row["name"] for row in await queries.fetch(named, ids=ids)}


async def choose(queries: Queries, user_id: str, channel: Channel) -> None:
    choosing = f"UPDATE {table} SET channel = :channel WHERE user_id = :id"
    await queries.fetch(choosing, id=user_id, channel=channel)


async def remove(queries: Queries, user_id: str) -> bool:
    removing = f"DELETE FROM {table} WHERE user_id = :id RETURNING true"
    return bool(await queries.value(removing, id=user_id))


async def drop_unseen(queries: Queries) -> None:
    await queries.fetch(f"DELETE FROM {table} WHERE seen_at < now() - interval '1 year'")
