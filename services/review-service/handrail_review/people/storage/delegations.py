"""The table of delegations. One that has ended is left only in the audit log."""

from sqlalchemy import BigInteger, Column, Identity, Index, Table, Text

from handrail.models.people import Delegation
from handrail_review.people.storage import people
from handrail_review.person import Person
from handrail_review.schema import metadata
from handrail_service.storage.database import Queries
from handrail_service.storage.pages import Listing, Page
from handrail_service.storage.sql import Time, column_names, insert_into

table = Table(
    "delegations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("position", BigInteger, Identity(), nullable=False),
    Column("user_id", Text, nullable=False),
    Column("to", Text, nullable=False),
    Column("until", Time, nullable=False),
    Column("created_at", Time, nullable=False),
    Index("delegations_giver", "user_id"),
    Index("delegations_deputy", "to"),
)

IN_FORCE = "until > statement_timestamp()"
# With no `:party`, everyone's.
_CONCERNS = ':party::text IS NULL OR :party IN (user_id, "to")'
GIVERS = f"""
    SELECT "to", user_id, name, {people.GROUPS_THAT_COUNT} AS groups, given.position
    FROM {table} AS given LEFT JOIN {people.table} USING (user_id) WHERE {IN_FORCE}
"""
_COUNT = f"""
    SELECT count(*) FILTER (WHERE user_id = :user_id) AS given,
        count(*) FILTER (WHERE "to" = :to) AS held
    FROM {table} WHERE {IN_FORCE} AND (user_id = :user_id OR "to" = :to)
"""


_NEWEST = Listing(f"SELECT * FROM {table}", "position", lambda row: Delegation(**row))


async def givers_to(queries: Queries, user_id: str) -> tuple[Person, ...]:
    """Those in whose place a user may vote, oldest delegation first."""
    rows = await queries.fetch(f'{GIVERS} AND "to" = :to ORDER BY given.position', to=user_id)
    return tuple(map(people.person_in, rows))


async def page(
    queries: Queries, party: str | None, cursor: str | None, limit: int
) -> Page[Delegation]:
    wanted = [IN_FORCE, _CONCERNS]
    return await _NEWEST.page(queries, wanted, limit=limit, cursor=cursor, party=party)


async def count(queries: Queries, new: Delegation) -> tuple[int, int]:
    """How many its giver has given, and its deputy holds."""
    (row,) = await queries.fetch(_COUNT, **dict(new))
    return row["given"], row["held"]


async def add(queries: Queries, new: Delegation) -> None:
    await queries.fetch(insert_into(table, column_names(table, but=["position"])), **dict(new))


async def end(queries: Queries, id: str, party: str | None) -> list[Delegation]:
    return await _remove(queries, f"id = :id AND ({_CONCERNS})", id=id, party=party)


async def end_between(queries: Queries, giver: str, deputy: str) -> list[Delegation]:
    return await _remove(queries, 'user_id = :giver AND "to" = :to', giver=giver, to=deputy)


async def end_all_of(queries: Queries, party: str | None) -> list[Delegation]:
    return await _remove(queries, _CONCERNS, party=party)


async def drop_expired(queries: Queries) -> None:
    await _remove(queries, f"NOT {IN_FORCE}")


async def _remove(queries: Queries, which: str, **values: str | None) -> list[Delegation]:
    """Returns those that were in force."""
    removing = f"DELETE FROM {table} WHERE {which} RETURNING *, {IN_FORCE} AS was_in_force"
    rows = await queries.fetch(removing, **values)
    return [Delegation(**row) for row in rows if row["was_in_force"]]
