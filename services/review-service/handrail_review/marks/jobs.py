"""Keeping the marks of runs that are in use, and dropping the others in the end."""

import asyncio

from sqlalchemy import Table

from handrail_review.marks import storage
from handrail_service.storage.database import Pool

DROPPED_AT_ONCE = 2000
REST_SECONDS = 3600.0


async def age_marks(pool: Pool, runs: Table, reviews: Table) -> None:
    """A run is in use when history records it, and while a review of it changes or waits."""
    same_run = "(user_id, graph_exec_id) = (mark.user_id, mark.graph_exec_id)"
    last_use = f"""greatest(
        (SELECT max(updated_at) FROM {runs} WHERE {same_run}),
        (
            SELECT max(CASE WHEN status = 'WAITING' THEN now() ELSE updated_at END)
            FROM {reviews} WHERE {same_run}
        )
    )"""
    while True:
        await storage.renew(pool, last_use)
        while await storage.drop_ended(pool, DROPPED_AT_ONCE) == DROPPED_AT_ONCE:
            pass
        await asyncio.sleep(REST_SECONDS)
