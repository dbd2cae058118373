"""Telling people, in the background, on whichever replica comes first."""

import asyncio
from collections.abc import Sequence

from handrail_review.deliveries.addresses import Address
from handrail_review.messages.commands.telling import follow_access, tell_people
from handrail_review.messages.pace import WINDOW
from handrail_review.messages.storage import paces
from handrail_review.policies.policies import InForce
from handrail_service.storage.database import Pool

POLL_SECONDS = 0.5
ACCESS_SECONDS = 10.0


async def keep_telling(pool: Pool, in_force: InForce, offered: Sequence[Address]) -> None:
    while True:
        if not await tell_people(pool, in_force, offered):
            await asyncio.sleep(POLL_SECONDS)


async def keep_following_access(pool: Pool, in_force: InForce) -> None:
    while True:
        await asyncio.sleep(ACCESS_SECONDS)
        await follow_access(pool, in_force)


async def tidy(pool: Pool) -> None:
    while True:
        await paces.drop_idle(pool)
        await asyncio.sleep(WINDOW.total_seconds())
