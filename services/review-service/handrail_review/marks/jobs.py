"""Keeping the marks of runs that are in use, and dropping the others in the end."""

import asyncio

from sqlalchemy import Table

from handrail_review.marks import storage
from handrail_service.storage.database import Pool

DROPPED_AT_ONCE = 2000
REST_SECONDS = 3600.0


async def age_marks(pool: Pool, runs: Table, reviews: Table) -> None:
    while True:
        await storage.renew(pool, runs, reviews)
        while await storage.drop_ended(pool, DROPPED_AT_ONCE) == DROPPED_AT_ONCE:
            pass
        await asyncio.sleep(REST_SECONDS)
