"""The rows that a restore from a backup may have brought back to life."""

from handrail_review.reviews.review import Review
from handrail_review.reviews.storage import reviews
from handrail_service.storage.database import Queries

# The tool runner answers for its own calls, and the answer to a question has no effect.
_UNCLAIMED = f"""
    SELECT {reviews.COLUMNS}, position FROM {reviews.table}
    WHERE position > :after AND status = 'APPROVED' AND claim IS NULL AND erased_by IS NULL
        AND kind = 'approval' AND NOT {reviews.IS_A_TOOLS}
    ORDER BY position LIMIT :most
"""
_FLAG_WAITING = f"""
    WITH flagged AS (
        UPDATE {reviews.table} SET may_have_run = true, version = version + 1
        WHERE {reviews.IS_WAITING} AND kind = 'approval' RETURNING true
    ) SELECT count(*) FROM flagged
"""


async def unclaimed_approvals(queries: Queries, after: int, most: int) -> dict[int, Review]:
    """By their positions, in order."""
    rows = await queries.fetch(_UNCLAIMED, after=after, most=most)
    return {row["position"]: reviews.review_in(row) for row in rows}


async def flag_waiting(queries: Queries) -> int:
    flagged: int = await queries.value(_FLAG_WAITING)
    return flagged
