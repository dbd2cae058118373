"""All that a request for a review needs to know, in one read."""

from dataclasses import dataclass
from datetime import datetime

from handrail.models import ReviewRequest, Stop
from handrail_review.agents.storage import stops
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage import grants, reviews
from handrail_review.reviews.storage import waiting_counts as runs
from handrail_service.storage.database import Database

_STOP_OF_REQUEST = stops.first_that(
    stops.covers(":agent", ":node_id", ":user_id", ":graph_exec_id")
)
# The review that this is the next try of: the one that it names, or else the oldest.
_SENT_BACK = f"""(
    SELECT node_exec_id FROM {reviews.table} AS earlier
    WHERE revise AND (graph_exec_id, user_id, node_id) = (:graph_exec_id, :user_id, :node_id)
        AND agent IS NOT DISTINCT FROM :agent
        AND NOT EXISTS (SELECT FROM {reviews.table} WHERE revises = earlier.node_exec_id)
    ORDER BY node_exec_id IS DISTINCT FROM :revises, position LIMIT 1
)"""
_FIND = f"""
    SELECT {reviews.COLUMNS},
        EXISTS (SELECT FROM {grants.table} WHERE {grants.MAY_COVER}) AS has_grants,
        {runs.of(":user_id", ":graph_exec_id")},
        CASE WHEN version IS NULL THEN {_SENT_BACK} END AS sent_back,
        CASE WHEN version IS NULL THEN {_STOP_OF_REQUEST} ELSE {reviews.STOP} END AS stop
    FROM {reviews.THIS_OR_NULLS}
"""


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
    row = await database.look_up(_FIND, **ids, **grants.scope(request))
    if row["version"] is None:
        stop = row["stop"] and stops.stop_in(row["stop"])
        return Unseen(row["now"], row["has_grants"], row["waiting_in_run"], stop, row["sent_back"])
    return reviews.review_in(row)
