"""Dropping what is no longer needed."""

import asyncio

from handrail_review.people.storage import delegations, people, slack_messages
from handrail_service.storage.database import Pool

TIDY_SECONDS = 3600.0


async def tidy(pool: Pool) -> None:
    while True:
        await delegations.drop_expired(pool)
        await people.drop_unseen(pool)
        await slack_messages.drop_old(pool)
        await asyncio.sleep(TIDY_SECONDS)
