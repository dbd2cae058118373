"""A review's status without the rest of it, for a program that waits."""

from typing import NamedTuple

from handrail.models import ReviewStatus
from handrail_review.reviews.storage import reviews
from handrail_service.storage.database import Database

_GLANCE = f"""
    SELECT status, watched, agent, user_id, node_id, connection,
        {reviews.IS_WAITING} AND (due_at <= now() OR {reviews.STOP} IS NOT NULL) AS is_behind
    FROM {reviews.THIS_OR_NULLS}
"""


class Glance(NamedTuple):
    status: ReviewStatus
    watched: bool
    scope: tuple[str | None, str, str, str | None]
    """Its agent, user, node and connection, which decide whether a key reaches it."""

    @property
    def is_waiting(self) -> bool:
        return self.status is ReviewStatus.WAITING


async def at(database: Database, review_id: str) -> Glance | None:
    """None if there is no such review, or if a deadline or a stop has yet to take effect on it."""
    row = await database.look_up(_GLANCE, node_exec_id=review_id)
    if row["status"] is None or row["is_behind"]:
        return None
    connection = row["connection"] and row["connection"]["name"]
    scope = row["agent"], row["user_id"], row["node_id"], connection
    return Glance(ReviewStatus(row["status"]), row["watched"], scope)
