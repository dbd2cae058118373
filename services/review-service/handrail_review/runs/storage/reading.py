"""Reading the history. Each list reads one page from an index, however much is stored."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from handrail.models import ExecutionStatus, RunSummary
from handrail.models.base import AgentName, Id
from handrail_review.person import Person
from handrail_review.reviews.storage import reviews
from handrail_review.runs.events import shown
from handrail_review.runs.runs import Coverage, RecordedRun
from handrail_review.runs.storage.tables import IS_OPEN, TIES, readers, recorder, runs, steps
from handrail_service.storage.database import Pool, Queries, Row
from handrail_service.storage.pages import Listing, Page
from handrail_service.storage.sql import all_of, equal
from handrail_service.web.queries import Cursor, PageSize, Since, Until

MAX_PAGE_BYTES = 2 * 1024**2

# A run, its steps and the cursor that continues them are all of one moment.
SNAPSHOT = {"transaction_isolation": "repeatable read"}
# Planning a person's list takes about as long as reading it.
_PLANNED_ONCE = {"plan_cache_mode": "force_generic_plan"}

_OF_RUN = "(graph_exec_id, user_id) = (run.graph_exec_id, run.user_id)"
# What names no agent counts for every part of its run.
_OF_PART = f"{_OF_RUN} AND coalesce(agent, '') IN (run.agent, '')"
# The reviews themselves say these, since the agent's last event may say anything.
_WAITS = f"EXISTS (SELECT FROM {reviews.table} WHERE {_OF_PART} AND {reviews.IS_WAITING} OFFSET 0)"
_STATUS = f"CASE WHEN {_WAITS} THEN 'REVIEW' ELSE status END"
_IS_UNKNOWN = f"""
    EXISTS (SELECT FROM {reviews.table} WHERE {_OF_PART} AND {reviews.IS_UNKNOWN} OFFSET 0)
    OR EXISTS (SELECT FROM {steps} WHERE {_OF_PART} AND is_unknown OFFSET 0)
"""
_SUMMARY = f"""
    user_id, graph_exec_id, graph_id, agent, started_at, updated_at,
    {_STATUS} AS status, {_IS_UNKNOWN} AS outcome_unknown
"""
# Tool calls that name no agent belong to the run in whose name they were made, if there is one.
_STANDS_ALONE = f"""
    agent <> '' OR body IS NOT NULL
    OR NOT EXISTS (SELECT FROM {runs} WHERE {_OF_RUN} AND agent <> '' OFFSET 0)
"""
_IS_SHOWN = f"""
    EXISTS (
        SELECT FROM {reviews.table} WHERE {_OF_RUN} AND {reviews.SHOWS_RUN}
            AND audience::jsonb ?| :principals::text[] OFFSET 0
    )
"""
_FIND = f"""
    SELECT DISTINCT ON (user_id) user_id, agent FROM {runs} AS run
    WHERE graph_exec_id = :graph_exec_id AND {{}}
    ORDER BY user_id, ({_STANDS_ALONE}) DESC, recorded_at, position % {TIES} LIMIT 2
"""
_OPEN = f"""
    SELECT {_SUMMARY}, {_WAITS} AS waits, body, is_whole, run.era, seen_since, cursor,
        recorder.era AS present_era,
        (SELECT created_at FROM {reviews.table} WHERE {_OF_RUN} ORDER BY position LIMIT 1)
            AS first_review_at
    FROM {runs} AS run, {recorder}
"""


class RunsQuery(BaseModel, use_attribute_docstrings=True):
    limit: PageSize = 25
    cursor: Cursor | None = None
    agent: AgentName | None = None
    status: Annotated[ExecutionStatus, BeforeValidator(str.upper)] | None = None
    user_id: Id | None = None
    since: Since | None = None
    until: Until | None = None
    under_way: bool | None = None
    """Whether its events say it goes on."""
    q: Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")] = ""
    """A part of its id."""


def _summary_in(row: Row) -> RunSummary:
    return RunSummary.model_validate({**row, "agent": row["agent"] or None})


_RUNS = Listing(f"SELECT {_SUMMARY}, position FROM {runs} AS run", "position", _summary_in)
_STEPS = Listing(
    f"SELECT position, status, body FROM {steps}",
    "position",
    lambda row: shown(row["body"], row["status"]),
    newest_first=False,
    size="octet_length(body)",
)


async def list_runs(pool: Pool, person: Person | None, query: RunsQuery) -> Page[RunSummary]:
    """With no `person`, a page of everyone's runs."""
    values = query.model_dump(include={"agent", "user_id"}, exclude_none=True)
    conditions = [*equal(values), _STANDS_ALONE]
    if part := query.q.strip().removeprefix("#"):
        conditions.append("strpos(lower(graph_exec_id), lower(:part)) > 0")
        values["part"] = part
    if query.under_way is not None:
        conditions.append(IS_OPEN if query.under_way else f"NOT {IS_OPEN}")
    if query.since:
        conditions.append("position >= :lowest AND started_at >= :since")
        values |= {"since": query.since, "lowest": _position_at(query.since, -1)}
    if query.until:
        conditions.append("position < :highest AND started_at < :until")
        values |= {"until": query.until, "highest": _position_at(query.until, +2)}
    if query.status is ExecutionStatus.REVIEW:
        conditions.append(f"status = 'REVIEW' OR {_WAITS}")
    elif query.status:
        conditions.append(f"status = :status AND NOT {_WAITS}")
        values["status"] = query.status
    wanted = all_of([*conditions, *(["position < :cursor"] if query.cursor else [])])
    if person:
        conditions = [_concerning(wanted, query.limit + 1), f"user_id = :person OR {_IS_SHOWN}"]
        values |= _named(person)
    elif query.status is ExecutionStatus.REVIEW:
        conditions = [_under_review(wanted, query.limit + 1)]
    async with pool.transaction(**_PLANNED_ONCE) if person else pool.connection() as queries:
        return await _RUNS.page(
            queries, conditions, limit=query.limit, cursor=query.cursor, **values
        )


async def find(
    queries: Queries, person: Person | None, graph_exec_id: str, **only: str | None
) -> dict[str, str]:
    """Up to two owners of a run with this id, each with the agent that began it."""
    values: dict[str, Any] = {name: value for name, value in only.items() if value}
    conditions = equal(values)
    if person:
        conditions.append(f"user_id = :person OR {_IS_SHOWN}")
        values |= _named(person)
    statement = _FIND.format(all_of(conditions))
    rows = await queries.fetch(statement, graph_exec_id=graph_exec_id, **values)
    return {row["user_id"]: row["agent"] for row in rows}


async def open_run(queries: Queries, first: str, **key: str) -> RecordedRun:
    """The run as recorded for the agent `first`, with the coverage of every agent's part of it."""
    statement = f"{_OPEN} WHERE {all_of(equal(key))} ORDER BY agent = :first DESC"
    parts = await queries.fetch(statement, first=first, **key)
    row = parts[0]
    coverage = [
        Coverage(p["is_whole"], p["era"], p["seen_since"], p["status"], p["body"] is not None)
        for p in parts
    ]
    summary = _summary_in(row)
    summary.outcome_unknown = any(part["outcome_unknown"] for part in parts)
    if any(part["waits"] for part in parts):
        summary.status = ExecutionStatus.REVIEW
    return RecordedRun(
        summary,
        shown(row["body"], row["status"]),
        coverage,
        row["present_era"],
        row["first_review_at"],
        row["cursor"],
    )


async def list_steps(
    queries: Queries, limit: int, cursor: str | None, **key: str
) -> Page[dict[str, Any]]:
    return await _STEPS.page(
        queries, equal(key), limit=limit, cursor=cursor, max_bytes=MAX_PAGE_BYTES, **key
    )


def _concerning(wanted: str, most: int) -> str:
    """The newest runs that a person owns or is shown: a few from each index, merged.

    `most` is spelt out, since a plan for any limit would read a tenth of the rows.
    """
    return f"""position = ANY(ARRAY(
        (
            SELECT position FROM {runs} AS run WHERE user_id = :person AND {wanted}
            ORDER BY position DESC LIMIT {most}
        ) UNION
        SELECT position FROM unnest(:principals::text[]) AS name, LATERAL (
            SELECT position FROM {readers} JOIN {runs} AS run USING (position)
            WHERE principal = name AND {wanted} AND {_IS_SHOWN}
            ORDER BY position DESC LIMIT {most}
        ) AS shown
        ORDER BY position DESC LIMIT {most}
    ))"""


def _under_review(wanted: str, most: int) -> str:
    """The newest runs that say `REVIEW` or have a review that waits, with no look at the others."""
    return f"""position = ANY(ARRAY(
        (
            SELECT position FROM {runs} AS run WHERE status = 'REVIEW' AND {wanted}
            ORDER BY position DESC LIMIT {most}
        ) UNION
        SELECT position FROM (
            SELECT DISTINCT graph_exec_id, user_id FROM {reviews.table} WHERE {reviews.IS_WAITING}
        ) AS waiting JOIN {runs} AS run USING (graph_exec_id, user_id) WHERE {wanted}
        ORDER BY position DESC LIMIT {most}
    ))"""


def _named(person: Person) -> dict[str, Any]:
    return {"person": person.user_id, "principals": list(person.principals)}


def _position_at(moment: datetime, more_milliseconds: int) -> int:
    """Kept within a bigint, whatever the year."""
    return min(max(0, int(moment.timestamp() * 1000) + more_milliseconds) * TIES, 2**62)
