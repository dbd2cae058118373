"""Finding reviews to judge again: those under an older policy, and those of the past."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from handrail.models import Resolution, ReviewStatus
from handrail_review.policies.terms import Terms
from handrail_review.policy_changes.past import Handling, PastRequest, action_taken
from handrail_review.reviews.storage.reviews import IS_A_TOOLS, IS_WAITING, OUTCOME, table
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.pages import Listing, Page

PAGE_BYTES = 4 * 1024**2

_RANKING = "coalesce(terms ->> 'ranking', '')"
_PLACES = f"""
    SELECT {_RANKING} AS ranking, node_id, count(*) FROM {table}
    WHERE {IS_WAITING} AND {_RANKING} <> ALL(:current::text[]) GROUP BY 1, 2
"""
_IS_IN_PLACES = (
    f"({_RANKING}, node_id) IN (SELECT * FROM unnest(:rankings::text[], :nodes::text[]))"
)
_IDS = Listing(
    f"SELECT node_exec_id, position FROM {table}",
    "position",
    lambda row: str(row["node_exec_id"]),
    newest_first=False,
)
_WAS_OPEN_SINCE = "coalesce(reviewed_at, 'infinity') >= :since"


def _past_request_in(row: Row) -> PastRequest:
    status = ReviewStatus(row["status"])
    action = action_taken(status, row["resolution"] and Resolution(row["resolution"]))
    terms = Terms.model_validate(row["terms"])
    marks = [mark["name"] for mark in row["borne"] or ()]
    return PastRequest(**row, marks=marks, handling=Handling.of(action, terms))


_PAST = Listing(
    f"""
    SELECT position, node_exec_id, node_id, user_id, graph_id, graph_exec_id, agent, kind,
        original_payload, edited_payload, edit_schema, facts, terms, marks AS borne,
        CASE WHEN {IS_A_TOOLS} OR settled_by IS NOT NULL THEN {OUTCOME} END AS outcome,
        status, resolution, created_at, reviewed_at,
        needs_person OR may_have_run OR repeat_of IS NOT NULL AS is_for_people_only
    FROM {table}
    """,
    "position",
    _past_request_in,
    newest_first=False,
    size="octet_length(concat(original_payload, edited_payload, edit_schema, facts))",
)


async def waiting_elsewhere(queries: Queries, current: Iterable[str]) -> list[Row]:
    """The `count` of reviews that wait, for each `node_id` and each `ranking` but these."""
    return await queries.fetch(_PLACES, current=list(current))


async def waiting_in(
    queries: Queries, places: Sequence[Row], cursor: str | None, limit: int
) -> Page[str]:
    """Their ids, oldest first. `places` come from `waiting_elsewhere`."""
    rankings, nodes = ([place[name] for place in places] for name in ("ranking", "node_id"))
    conditions = [IS_WAITING, _IS_IN_PLACES]
    return await _IDS.page(
        queries, conditions, limit=limit, cursor=cursor, rankings=rankings, nodes=nodes
    )


async def open_since(
    queries: Queries, since: datetime, cursor: str | None, limit: int
) -> Page[PastRequest]:
    """The reviews that had not ended by `since`, and are not erased, oldest first."""
    wanted = [_WAS_OPEN_SINCE, "erased_by IS NULL"]
    return await _PAST.page(
        queries, wanted, limit=limit, cursor=cursor, max_bytes=PAGE_BYTES, since=since
    )


async def count_open_since(queries: Queries, since: datetime) -> tuple[int, int]:
    """Those that are whole, and those that are erased."""
    counting = f"SELECT count(*), count(erased_by) AS erased FROM {table} WHERE {_WAS_OPEN_SINCE}"
    (row,) = await queries.fetch(counting, since=since)
    return row["count"] - row["erased"], row["erased"]
