"""Finding the calls whose reviews are due to be read, and the reports that are due to be sent."""

from datetime import datetime

from handrail_service.storage.database import Queries
from handrail_tools.operations.change import REVIEW_LANE, REVIEW_RETRY_SECONDS
from handrail_tools.operations.operation import Claim
from handrail_tools.operations.storage.table import DUE, table
from handrail_tools.schema import outbox

# One operation's reports go in order. One that was refused for good holds up no later one.
LEASE_REPORTS = outbox.lease(
    f"""lane = '{REVIEW_LANE}' AND NOT EXISTS (
        SELECT FROM {outbox.table}
        WHERE subject = this.subject AND id < this.id AND due_at IS NOT NULL
    )""",
    order="id",
)
_DUE_FOR_REVIEW = f"""
    WITH due AS MATERIALIZED (
        SELECT id AS due_id FROM {table} WHERE status = 'awaiting_review' AND due_at < now()
        ORDER BY due_at LIMIT :most FOR UPDATE SKIP LOCKED
    )
    UPDATE {table} SET due_at = {DUE} FROM due WHERE id = due_id RETURNING id, version, created_at
"""
_HAS_TOOL_CHANGED = f"""
    SELECT tool_changed_at IS NOT NULL FROM {table} WHERE id = :id AND status = 'awaiting_review'
"""


async def take_due_for_review(queries: Queries, most: int) -> dict[Claim, datetime]:
    """Each with the time at which it was made."""
    rows = await queries.fetch(_DUE_FOR_REVIEW, most=most, due_in=REVIEW_RETRY_SECONDS)
    return {Claim(row["id"], row["version"]): row["created_at"] for row in rows}


async def has_tool_changed(queries: Queries, id: str) -> bool | None:
    """None if the call no longer awaits review."""
    changed: bool | None = await queries.value(_HAS_TOOL_CHANGED, id=id)
    return changed
