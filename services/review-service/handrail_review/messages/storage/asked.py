"""Reading the people whom a review asks, and the reviews that ask a person."""

from collections.abc import Collection, Sequence

from handrail_review.messages.notice import Recipient, principals_held
from handrail_review.messages.storage.queue import AWAITING_A_SUMMARY
from handrail_review.people.storage import people, slack_messages
from handrail_review.people.storage.delegations import GIVERS
from handrail_review.person import Person
from handrail_review.policies.policies import InForce
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage import reviews
from handrail_review.reviews.storage.lists import reviewers
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.sql import column_names, listed

_RECIPIENTS = f"""
    SELECT *, md5(concat(groups, givers)) AS access FROM (
        SELECT user_id, name, {people.GROUPS_THAT_COUNT} AS groups, channel, email, slack_channel
        FROM {people.table}
    ) AS known, LATERAL (
        SELECT json_agg(giver ORDER BY position) AS givers FROM ({GIVERS}) AS giver
        WHERE "to" = known.user_id AND :has_deputies
    ) AS held
"""
_TAKE_OUTDATED = f"""
    WITH reader AS MATERIALIZED ({_RECIPIENTS} WHERE user_id IN (
        SELECT user_id FROM {slack_messages.table} WHERE ended_at IS NULL
    )), outdated AS (
        UPDATE {slack_messages.table} AS message SET access = reader.access FROM reader
        WHERE message.user_id = reader.user_id AND ended_at IS NULL
            AND message.access <> reader.access
        RETURNING message.user_id, node_exec_id
    ) SELECT user_id, array_agg(node_exec_id) AS ids FROM outdated GROUP BY user_id
"""
_IS_NAMED = "user_id = ANY(:users) OR groups && :groups::text[]"
_NAMED = f"""
    {_RECIPIENTS} WHERE user_id IN (
        SELECT user_id FROM {people.table} WHERE {_IS_NAMED}
        UNION SELECT "to" FROM ({GIVERS}) AS giver WHERE {_IS_NAMED}
    )
"""

# These columns may be large, and are not needed to tell who must act.
_CONTENT = ("original_payload", "edited_payload", "context", "edit_schema", "facts")
_OUTLINES = f"""
    SELECT {reviews.COLUMNS} FROM (
        SELECT {listed(column_names(reviews.table, but=_CONTENT))},
            {", ".join(f"NULL::json AS {name}" for name in _CONTENT)}
        FROM {reviews.table}
    ) AS reviews
"""
_WAITING_FOR = f"""
    {_OUTLINES} WHERE position = ANY(ARRAY(
        SELECT position FROM unnest(:principals::text[]) AS name, LATERAL (
            SELECT position FROM {reviewers} WHERE waiting AND principal = name
            ORDER BY position DESC LIMIT :most
        ) AS asked
        UNION (
            SELECT position FROM {reviews.table}
            WHERE user_id = ANY(:owners) AND {reviews.IS_WAITING} ORDER BY position DESC LIMIT :most
        )
    )) ORDER BY position DESC
"""


def _recipient_in(row: Row) -> Recipient:
    givers = tuple(map(people.person_in, row["givers"] or ()))
    person = Person(row["user_id"], frozenset(row["groups"]), row["name"], givers)
    return Recipient(person, row["channel"], row["email"], row["slack_channel"], row["access"])


async def _fetch(queries: Queries, in_force: InForce, sql: str, **values: object) -> Sequence[Row]:
    """As for a vote, nobody is a deputy while no policy allows it."""
    return await queries.fetch(sql, has_deputies=in_force.policies.allow_delegation, **values)


def _by_kind(principals: Collection[str]) -> dict[str, list[str]]:
    names = [principal.partition(":") for principal in principals]
    return {
        "users": [name for kind, _, name in names if kind == "user"],
        "groups": [name for kind, _, name in names if kind == "group"],
    }


async def recipient(queries: Queries, in_force: InForce, user_id: str) -> Recipient | None:
    rows = await _fetch(queries, in_force, f"{_RECIPIENTS} WHERE user_id = :id", id=user_id)
    return next(map(_recipient_in, rows), None)


async def named_by(
    queries: Queries,
    in_force: InForce,
    principals: Collection[str],
    *,
    unless_flooded: bool = False,
) -> list[Recipient]:
    """Those users, the members of those groups, and their deputies."""
    named = f"{_NAMED} AND user_id <> ALL({AWAITING_A_SUMMARY})" if unless_flooded else _NAMED
    return list(map(_recipient_in, await _fetch(queries, in_force, named, **_by_kind(principals))))


async def take_outdated(transaction: Queries, in_force: InForce) -> list[tuple[str, list[str]]]:
    """Each person whose access has changed since their messages in Slack, with those reviews."""
    rows = await _fetch(transaction, in_force, _TAKE_OUTDATED)
    return [(row["user_id"], row["ids"]) for row in rows]


async def deputies_of(queries: Queries, principals: Collection[str]) -> list[tuple[str, Person]]:
    """Each deputy's id, known or not, with a giver whom these principals name."""
    named = f"SELECT * FROM ({GIVERS}) AS giver WHERE {_IS_NAMED}"
    rows = await queries.fetch(named, **_by_kind(principals))
    return [(row["to"], people.person_in(row)) for row in rows]


async def outlines(queries: Queries, ids: Collection[str]) -> list[Review]:
    """These reviews without their content, and so never to be saved."""
    rows = await queries.fetch(f"{_OUTLINES} WHERE node_exec_id = ANY(:ids)", ids=list(ids))
    return list(map(reviews.review_in, rows))


async def waiting_for(queries: Queries, person: Person, most: int) -> list[Review]:
    """Outlines of what may wait for a person: the `most` newest under each of their names."""
    rows = await queries.fetch(
        _WAITING_FOR,
        principals=list(principals_held(person)),
        owners=[each.user_id for each in (person, *person.stands_in_for)],
        most=most,
    )
    return list(map(reviews.review_in, rows))
