"""Moving tokens to the newest key, and dropping what can no longer be used."""

import asyncio

import structlog

from handrail_tools.connections import storage
from handrail_tools.connections.commands.keeper import Keeper

SECONDS_BETWEEN_ROUNDS = 600.0
# A connection that has left the file may come back with a rollback.
DAYS_TO_KEEP_ABANDONED = 30

log = structlog.get_logger()


async def tidy_connections(keeper: Keeper) -> None:
    while True:
        await _reseal(keeper)
        await storage.drop_expired(keeper.database)
        for name, provider in keeper.providers.items():
            await storage.note_in_force(keeper.database, name, provider.terms)
        for row in await storage.abandoned(keeper.database, DAYS_TO_KEEP_ABANDONED):
            await keeper.remove(row, "abandoned")
        await asyncio.sleep(SECONDS_BETWEEN_ROUNDS)


async def _reseal(keeper: Keeper) -> None:
    if not (older := keeper.vault.key_ids[1:]):
        return
    row = None
    while rows := await storage.sealed_by(keeper.database, older, after=row):
        for row in rows:
            if tokens := keeper.open(row):
                await storage.reseal(keeper.database, row, keeper.seal(row, tokens))
    if not await storage.sealed_by(keeper.database, older, after=None):
        log.info("connections_key_rotated", advice="Only the first key is needed now")
