"""Lists of reviews. Each reads one page from an index, however many reviews are stored."""

import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from typing import Annotated, Any

from msgspec import Raw
from pydantic import BaseModel, Field
from sqlalchemy import BigInteger, Boolean, Column, Index, Table, Text

from handrail import jsontext
from handrail.models import Resolution, ReviewStatus
from handrail.models.base import AgentName, Id
from handrail_review.domain.policy.terms import Person
from handrail_review.domain.review import Review
from handrail_review.storage import reviews
from handrail_review.storage.reviews import IS_WAITING, review_in
from handrail_review.storage.schema import AGENT, metadata
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.pages import Listing, Page, bytes_in
from handrail_service.storage.sql import all_of, equal
from handrail_service.storage.writer import Statement, Write
from handrail_service.web.queries import Cursor, PageSize

# Of an answer that has no cursor. Others wait while these are rendered, or cancelled.
ROWS_AT_ONCE = 50

# One row for each user or group that a review's policy has named.
reviewers = Table(
    "reviewers",
    metadata,
    Column("principal", Text, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("waiting", Boolean, nullable=False),
    Index("reviewers_waiting", "principal", "position", postgresql_where="waiting"),
)

LIST_FOR = Statement(f"""
    INSERT INTO {reviewers} AS listed (principal, position, waiting)
    SELECT :principal, position, :waiting FROM {reviews.table} WHERE node_exec_id = :node_exec_id
    ON CONFLICT (principal, position) DO UPDATE SET waiting = :waiting
    WHERE listed.waiting <> :waiting
""")

# A list only passes these on. To parse megabytes would hold up every other caller.
_UNPARSED = ("original_payload", "edited_payload", "context")
_SENT = re.sub(rf'"({"|".join(_UNPARSED)})"', r"json_send(\1) AS \1", reviews.COLUMNS)
_SELECT = f"SELECT {reviews.COLUMNS}, position FROM {reviews.table}"
_SIZE = bytes_in(*_UNPARSED, "instructions", "edit_schema", "facts", "outcome", "votes")


def _listed_review(row: Row) -> Review:
    review = review_in(row)
    for name in _UNPARSED:
        setattr(review, name, row[name] and Raw(row[name]))
    return review


_NEWEST = Listing(_SELECT, "position", _listed_review, size=_SIZE, sent=f"{_SENT}, position")
_OLDEST = replace(_NEWEST, newest_first=False)
_IN_RUN = f"graph_exec_id = :run AND user_id = :owner AND {IS_WAITING}"
_SEARCHED = (
    *("node_exec_id", "node_id", "user_id", "agent", "graph_id", "graph_exec_id"),
    *("instructions", "context", "review_message", "original_payload", "edited_payload"),
)


class HistoryQuery(BaseModel):
    limit: PageSize = 25
    cursor: Cursor | None = None
    status: ReviewStatus | None = None
    decided: bool | None = None
    resolution: Resolution | None = None
    user_id: Id | None = None
    agent: AgentName | None = None
    graph_id: Id | None = None
    graph_exec_id: Id | None = None
    node_id: Id | None = None
    q: Annotated[str, Field(max_length=200)] | None = None


def list_for_audience(review: Review) -> Iterator[Write]:
    for principal in review.audience:
        waiting = review.is_waiting and principal in review.panel
        values = {"principal": principal, "node_exec_id": review.node_exec_id, "waiting": waiting}
        yield Write(LIST_FOR, values)


def pending(queries: Queries, person: Person, page: int, size: int) -> AsyncIterator[Page[Review]]:
    on_page = _concerning(IS_WAITING, f"{reviewers} WHERE waiting")
    return _NEWEST.pages(
        queries, [on_page], limit=size, most=page * size, size=size, **_named(person)
    )


def waiting_in_run(queries: Queries, owner: str, run: str) -> AsyncIterator[Page[Review]]:
    return _OLDEST.pages(queries, [_IN_RUN], limit=ROWS_AT_ONCE, owner=owner, run=run)


def named(queries: Queries, ids: list[str]) -> AsyncIterator[Page[Review]]:
    return _OLDEST.pages(queries, ["node_exec_id = ANY(:ids)"], limit=ROWS_AT_ONCE, ids=ids)


async def history(queries: Queries, person: Person | None, query: HistoryQuery) -> Page[Review]:
    """With no `person`, a page of everyone's reviews."""
    conditions, values = _filters(query)
    if person is not None:
        wanted = all_of([*conditions, *(["position < :cursor"] if query.cursor else [])])
        asked = f"{reviewers} JOIN {reviews.table} USING (position) WHERE {wanted}"
        conditions = [_concerning(wanted, asked)]
        values |= _named(person) | {"most": query.limit + 1, "size": query.limit + 1}
    return await _NEWEST.page(queries, conditions, limit=query.limit, cursor=query.cursor, **values)


def _concerning(owned: str, asked: str) -> str:
    """The newest reviews that a person owns or is asked about: a few from each index, merged."""
    return f"""position = ANY(ARRAY(
        (
            SELECT position FROM {reviews.table} WHERE user_id = :person AND {owned}
            ORDER BY position DESC LIMIT :most
        ) UNION
        SELECT position FROM unnest(:principals::text[]) AS name, LATERAL (
            SELECT position FROM {asked} AND principal = name ORDER BY position DESC LIMIT :most
        ) AS asked
        ORDER BY position DESC LIMIT :size OFFSET :most::bigint - :size::bigint
    ))"""


def _named(person: Person) -> dict[str, Any]:
    return {"person": person.user_id, "principals": list(person.principals)}


def _filters(query: HistoryQuery) -> tuple[list[str], dict[str, Any]]:
    values = query.model_dump(exclude={"limit", "cursor", "decided", "q"}, exclude_none=True)
    conditions = equal(name for name in values if name != "agent")
    if query.agent:
        conditions.append(f"{AGENT} = :agent")
    if query.status is ReviewStatus.WAITING or query.decided is False:
        conditions.append(IS_WAITING)
    if query.decided:
        conditions.append("resolution IS NOT NULL")
    if query.q:
        # JSON is stored as `jsontext` wrote it, so a search is escaped in the same way.
        escaped = jsontext.dumps(query.q).decode()[1:-1]
        spellings = {escaped, query.q} if query.q.isprintable() else {escaped}
        values["pattern"] = "|".join(map(_in_any_case, spellings))
        conditions.append(" OR ".join(f"{name}::text ~ :pattern" for name in _SEARCHED))
    return conditions, values


def _in_any_case(text: str) -> str:
    """A pattern for `text` alone. The database's own case folding depends on its locale."""
    cases = ({c for c in (char, char.lower(), char.upper()) if len(c) == 1} for char in text)
    return "".join("[" + "".join(f"\\U{ord(c):08x}" for c in each) + "]" for each in cases)
