"""Telling people, in the background, on whichever replica comes first."""

import asyncio
from collections.abc import Sequence

from handrail_review.deliveries.addresses import Address
from handrail_review.messages.commands import tell_people
from handrail_review.messages.pace import WINDOW
from handrail_review.messages.storage import paces
from handrail_service.storage.database import Pool

POLL_SECONDS = 0.5


async def keep_telling(pool: Pool, offered: Sequence[Address]) -> None:
    while True:
        if not await tell_people(pool, offered):
            await asyncio.sleep(POLL_SECONDS)


async def tidy(pool: Pool) -> None:
    while True:
        await paces.drop_idle(pool)
        await asyncio.sleep(WINDOW.total_seconds())
