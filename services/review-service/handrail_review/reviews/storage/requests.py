"""All that a request for a review needs to know, in one read."""

from dataclasses import dataclass
from datetime import datetime

from handrail.models import ReviewRequest, Stop
from handrail_review.agents.storage import stops
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage import grants, reviews
from handrail_review.reviews.storage import waiting_counts as runs
from handrail_service.internal.marks import NO_RUN, has_no_run
from handrail_service.storage.database import Database

_STOP_OF_REQUEST = stops.first_that(
    stops.covers(":agent", ":node_id", ":user_id", ":graph_exec_id")
)


def _finding(in_its_run: str, first: str) -> str:
    """`sent_back` is the review that this tries again: the one that it names, or the `first`."""
    sent_back = f"""
        SELECT node_exec_id FROM {reviews.table} AS earlier
        WHERE revise AND {in_its_run} AND (user_id, node_id) = (:user_id, :node_id)
            AND agent IS NOT DISTINCT FROM :agent
            AND NOT EXISTS (SELECT FROM {reviews.table} WHERE revises = earlier.node_exec_id)
        ORDER BY node_exec_id IS DISTINCT FROM :revises, {first} LIMIT 1
    """
    return f"""
        SELECT {reviews.COLUMNS}, {runs.of(":user_id", ":graph_exec_id")},
            EXISTS (SELECT FROM {grants.table} WHERE {grants.MAY_COVER}) AS has_grants,
            CASE WHEN version IS NULL THEN ({sent_back}) END AS sent_back,
            CASE WHEN version IS NULL THEN {_STOP_OF_REQUEST} ELSE {reviews.STOP} END AS stop
        FROM {reviews.THIS_OR_NULLS}
    """


_IN_A_RUN = _finding("graph_exec_id = :graph_exec_id", "position")
_WITH_NO_RUN = _finding(
    f"graph_exec_id ~ '^{NO_RUN.pattern}$' AND reviewed_at > now() - interval '1 hour'",
    "reviewed_at DESC",
)


@dataclass(frozen=True, slots=True)
class Unseen:
    """What the database knows of a request that has no review yet."""

    now: datetime
    has_grants: bool
    waiting_in_run: int
    stop: Stop | None
    sent_back: str | None


async def find(database: Database, request: ReviewRequest) -> Review | Unseen:
    ids = {"node_exec_id": request.node_exec_id, "revises": request.revises}
    finding = _WITH_NO_RUN if has_no_run(request.graph_exec_id) else _IN_A_RUN
    row = await database.look_up(finding, **ids, **grants.scope(request))
    if row["version"] is None:
        stop = row["stop"] and stops.stop_in(row["stop"])
        return Unseen(row["now"], row["has_grants"], row["waiting_in_run"], stop, row["sent_back"])
    return reviews.review_in(row)
