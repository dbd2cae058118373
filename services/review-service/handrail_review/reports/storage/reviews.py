"""Statistics of a selection of reviews, and its rows for a spreadsheet."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo

from handrail.models import Key, Resolution
from handrail_review.reports.spreadsheet import LONGEST_CELL
from handrail_review.reports.statistics import Figures, Grouping, Statistics
from handrail_review.reviews.storage import lists, reviews
from handrail_review.reviews.storage.reviews import (
    EACH_VOTE,
    HAS_WAITED,
    IS_PEOPLES_VERDICT,
    OUTCOME,
    POLICY,
    WAS_EDITED,
)
from handrail_review.reviews.storage.selection import Selection
from handrail_service.identity.agents import matches
from handrail_service.storage.database import Pool, Queries, Row
from handrail_service.storage.pages import Listing, Page, bytes_in
from handrail_service.storage.sql import all_of

_WAIT = "date_part('epoch', reviewed_at - created_at)"
_IS_CONCERNED = f"""
    user_id = :person OR EXISTS (
        SELECT FROM {lists.reviewers}
        WHERE principal = ANY(:principals::text[]) AND position = reviews.position
    )
"""
_KEYS = {
    "policy": POLICY,
    "agent": "agent",
    "node_id": "node_id",
    "day": "width_bucket(created_at, :midnights::timestamptz[])",
    "reviewer": "NULL::text",
}
_ENDED_BY = "count(*) FILTER (WHERE resolution = '{0}') AS by_{0}"
_FIGURES = f"""
    count(*),
    count(*) FILTER (WHERE status = 'WAITING') AS waiting,
    count(*) FILTER (WHERE status = 'APPROVED') AS approved,
    count(*) FILTER (WHERE status = 'REJECTED') AS rejected,
    {", ".join(_ENDED_BY.format(each) for each in Resolution)},
    count(*) FILTER (WHERE was_edited) AS edited,
    avg(was_edited::int)::float AS edited_share,
    percentile_cont(ARRAY[0.5, 0.95]) WITHIN GROUP (ORDER BY wait) AS waits
"""
# Plans that suit one period or filter can be a thousand times too slow for another.
_PLANNED_AFRESH = {"plan_cache_mode": "force_custom_plan", "jit": "off"}


def _chosen(selection: Selection) -> str:
    concerned = [_IS_CONCERNED] if selection.person else []
    return f"{reviews.table} WHERE {all_of([*selection.conditions, *concerned])}"


async def keep_within(database: Pool, selection: Selection, key: Key) -> None:
    """Leave out what is beyond a key's globs, which SQL cannot match."""
    for column, globs in (("user_id", key.users), ("node_id", key.nodes)):
        if "*" not in globs:
            statement = f"SELECT DISTINCT {column} FROM {_chosen(selection)}"
            found = (row[column] for row in await database.fetch(statement, **selection.values))
            reached = {f"own_{column}": [name for name in found if matches(name, globs)]}
            selection.add(f"{column} = ANY(:own_{column})", **reached)


async def count(database: Pool, selection: Selection) -> int:
    statement = f"SELECT count(*) FROM {_chosen(selection)}"
    async with database.transaction(**_PLANNED_AFRESH) as transaction:
        return int(await transaction.value(statement, **selection.values))


async def statistics(
    database: Pool, selection: Selection, by: Grouping, zone: tzinfo, skip: int, limit: int
) -> Statistics:
    async with database.transaction(**_PLANNED_AFRESH) as transaction:
        days = await _days_of(transaction, selection) if by == "day" else []
        midnights = [datetime.combine(day, time(), zone).astimezone(UTC) for day in days]
        bounds = {"midnights": midnights, "skip": skip, "limit": limit + 1}
        total, *groups = await transaction.fetch(
            _statistics_statement(selection, by), **selection.values, **bounds
        )
    keys = [str(days[row["key"] - 1]) if days else row["key"] for row in groups]
    return Statistics(
        items=list(map(_figures_in, groups[:limit], keys)),
        total=_figures_in(total, None),
        next_cursor=str(skip + limit) if len(groups) > limit else None,
    )


def _statistics_statement(selection: Selection, by: Grouping) -> str:
    """Its first row is the total, and the rest are a page of groups."""
    grouped, key, name = "chosen", "key", "NULL"
    if by == "reviewer":
        # Someone who approved an earlier stage may then reject, and so have two votes.
        grouped = f"""chosen, LATERAL (
            SELECT vote ->> 'user_id' AS voter, max(vote ->> 'name') AS name FROM {EACH_VOTE}
            WHERE {selection.vote_is_shown} GROUP BY 1
        ) AS voters"""
        key, name = "voter", "mode() WITHIN GROUP (ORDER BY name)"
    order = "key" if by == "day" else "count DESC, key"
    return f"""
        WITH chosen AS (
            SELECT {_KEYS[by]} AS key, status, resolution, user_id, votes, terms,
                CASE WHEN {IS_PEOPLES_VERDICT} THEN {WAS_EDITED} END AS was_edited,
                CASE WHEN {HAS_WAITED} THEN {_WAIT} END AS wait
            FROM {_chosen(selection)}
        )
        SELECT * FROM (
            SELECT true AS is_total, NULL AS key, NULL AS name, {_FIGURES} FROM chosen
            UNION ALL (
                SELECT false, {key} AS key, {name}, {_FIGURES} FROM {grouped}
                GROUP BY 2 ORDER BY {order} OFFSET :skip LIMIT :limit
            )
        ) AS found ORDER BY is_total DESC, {order}
    """


async def _days_of(queries: Queries, selection: Selection) -> list[date]:
    """Days that cover a selection in any zone. PostgreSQL may not know a zone by the same name."""
    span = f"""
        SELECT greatest(min(created_at), :since), least(greatest(max(created_at), now()), :until)
        FROM {reviews.table}
    """
    ends = {name: selection.values.get(name) for name in ("since", "until")}
    (row,) = await queries.fetch(span, **ends)
    first, last = row.values()
    if first is None or first > last:
        return []
    return [first.date() + timedelta(days=n) for n in range(-1, (last - first).days + 3)]


def _figures_in(row: Row, key: str | None) -> Figures:
    median, p95 = (round(wait, 3) for wait in row["waits"]) if row["waits"] else (None, None)
    counted = {"resolutions": {each: row[f"by_{each}"] for each in Resolution}}
    return Figures(**{**row, **counted, "key": key}, median_wait=median, p95_wait=p95)


async def rows(queries: Queries, selection: Selection, cursor: str | None, limit: int) -> Page[Row]:
    """A page of what `Sheet.lines` takes."""

    def start_of(json: str) -> str:
        return f"left(({json})::text, {LONGEST_CELL + 1})"

    listing: Listing[Row] = Listing(
        f"""
        SELECT position, node_exec_id, kind, status, resolution, agent, node_id,
            instructions, user_id, {POLICY} AS policy, review_message, created_at, reviewed_at,
            {WAS_EDITED} AS was_edited, {OUTCOME} AS outcome,
            graph_id, graph_exec_id, erased_by IS NOT NULL AS erased,
            {start_of("CASE WHEN edited_by IS NULL THEN original_payload ELSE edited_payload END")}
                AS payload,
            {start_of(f"CASE WHEN {WAS_EDITED} THEN original_payload END")} AS original_payload,
            {start_of("context")} AS context,
            {start_of("facts")} AS facts, {start_of("totals")} AS totals, audience,
            CASE WHEN facts IS NOT NULL OR totals IS NOT NULL THEN terms END AS terms,
            (
                SELECT json_agg(
                    json_build_array(vote -> 'user_id', vote -> 'name', vote -> 'approved')
                ) FROM {EACH_VOTE} WHERE {selection.vote_is_shown}
            ) AS voters
        FROM {reviews.table}
        """,
        "position",
        lambda row: row,
        size=bytes_in("instructions", "payload", "original_payload", "context", "facts"),
    )
    return await lists.page_of(queries, listing, selection, cursor, limit)
