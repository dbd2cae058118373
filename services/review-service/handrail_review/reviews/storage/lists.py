"""Lists of reviews. Each reads one page from an index, however many reviews are stored."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import TypeVar

from msgspec import Raw
from sqlalchemy import BigInteger, Boolean, Column, Index, Table, Text

from handrail_review.person import Person
from handrail_review.reviews.places import is_visible_to
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage import reviews
from handrail_review.reviews.storage.reviews import IS_WAITING, review_in
from handrail_review.reviews.storage.selection import Filters, Selection, values_for
from handrail_review.schema import metadata
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.pages import Listing, Page, bytes_in
from handrail_service.storage.sql import all_of
from handrail_service.web.queries import Cursor, PageSize

# For an answer with no cursor. Few, since rendering or cancelling them holds up the event loop.
ROWS_AT_ONCE = 50

T = TypeVar("T")

# One row for each user or group that a review's policy has named.
reviewers = Table(
    "reviewers",
    metadata,
    Column("principal", Text, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("waiting", Boolean, nullable=False),
    Index("reviewers_waiting", "principal", "position", postgresql_where="waiting"),
)

# A list passes these on as bytes, since parsing megabytes would hold up every other caller.
_UNPARSED = ("original_payload", "edited_payload", "context")
_SELECT = f"SELECT {reviews.COLUMNS}, position FROM {reviews.table}"
_SIZE = bytes_in(*_UNPARSED, "instructions", "edit_schema", "facts", "outcome", "votes")


def _listed_review(row: Row) -> Review:
    review = review_in(row)
    for name in _UNPARSED:
        setattr(review, name, row[name] and Raw(row[name]))
    return review


_NEWEST = Listing(
    _SELECT, "position", _listed_review, size=_SIZE, sent=f"{reviews.columns(_UNPARSED)}, position"
)
_OLDEST = replace(_NEWEST, newest_first=False)
_IN_RUN = f"graph_exec_id = :run AND user_id = :owner AND {IS_WAITING}"


class HistoryQuery(Filters):
    limit: PageSize = 25
    cursor: Cursor | None = None


async def pending(
    queries: Queries, person: Person, page: int, size: int
) -> AsyncIterator[Page[Review]]:
    on_page = _concerning(person, IS_WAITING, f"{reviewers} WHERE waiting")
    values = {"most": page * size, "size": size, **values_for(person)}
    async for found in _NEWEST.pages(queries, [on_page], limit=size, **values):
        # SQL cannot match every spelling of a barred owner's id.
        yield replace(found, items=[each for each in found.items if is_visible_to(each, person)])


def waiting_in_run(queries: Queries, owner: str, run: str) -> AsyncIterator[Page[Review]]:
    return _OLDEST.pages(queries, [_IN_RUN], limit=ROWS_AT_ONCE, owner=owner, run=run)


async def unknown_actions(queries: Queries, cursor: str | None, limit: int) -> Page[Review]:
    only = [reviews.IS_UNKNOWN, f"NOT {reviews.IS_A_TOOLS}"]
    return await _NEWEST.page(queries, only, limit=limit, cursor=cursor)


def named(queries: Queries, ids: list[str]) -> AsyncIterator[Page[Review]]:
    return _OLDEST.pages(queries, ["node_exec_id = ANY(:ids)"], limit=ROWS_AT_ONCE, ids=ids)


async def history(queries: Queries, selection: Selection, query: HistoryQuery) -> Page[Review]:
    return await page_of(queries, _NEWEST, selection, query.cursor, query.limit)


async def page_of(
    queries: Queries, listing: Listing[T], selection: Selection, cursor: str | None, limit: int
) -> Page[T]:
    conditions, values = selection.conditions, selection.values
    if selection.person:
        wanted = all_of([*conditions, *(["position < :cursor"] if cursor else [])])
        asked = f"{reviewers} JOIN {reviews.table} USING (position) WHERE {wanted}"
        conditions = [_concerning(selection.person, wanted, asked)]
        values = values | {"most": limit + 1, "size": limit + 1}
    return await listing.page(queries, conditions, limit=limit, cursor=cursor, **values)


def _concerning(person: Person, owned: str, asked: str) -> str:
    """The newest reviews that a person owns or is asked about: a few from each index, merged."""
    return f"""position = ANY(ARRAY(
        (
            SELECT position FROM {reviews.table} WHERE user_id = :person AND {owned}
            ORDER BY position DESC LIMIT :most
        ) UNION
        SELECT position FROM unnest(:principals::text[]) AS name, LATERAL (
            SELECT position FROM {asked} AND principal = name ORDER BY position DESC LIMIT :most
        ) AS asked
        {_as_deputy(owned) if person.stands_in_for else ""}
        ORDER BY position DESC LIMIT :size OFFSET :most::bigint - :size::bigint
    ))"""


def _as_deputy(wanted: str) -> str:
    """More for that union: what waits for a giver, as a reviewer or as an owner who decides."""
    may_pass_on = f"{IS_WAITING} AND terms ->> 'allow_delegation' = 'true' AND {wanted}"
    return f"""UNION
        SELECT position FROM unnest(:givers::text[], :givers_principals::text[])
        AS away (giver, name), LATERAL (
            SELECT position FROM {reviewers} JOIN {reviews.table} USING (position)
            WHERE waiting AND principal = name AND {may_pass_on}
                AND (terms ->> 'allow_owner' = 'true' OR user_id NOT IN (giver, :person))
            ORDER BY position DESC LIMIT :most
        ) AS passed_on
        UNION (
            SELECT position FROM {reviews.table}
            WHERE user_id = ANY(:givers::text[]) AND {may_pass_on}
                AND terms ->> 'reviewers' = '[]' AND terms ->> 'stages' = '[]'
            ORDER BY position DESC LIMIT :most
        )
    """
