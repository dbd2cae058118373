"""Moving tokens to the newest key, and dropping what can no longer be used."""

import asyncio

import structlog

from handrail_tools.connections import storage
from handrail_tools.connections.commands.store import AccountStore

SECONDS_BETWEEN_ROUNDS = 600.0
# A connection that has left the file may come back with a rollback.
DAYS_TO_KEEP_ABANDONED = 30

log = structlog.get_logger()


async def tidy_connections(store: AccountStore) -> None:
    while True:
        await _reseal(store)
        await storage.drop_expired(store.database)
        for name, provider in store.providers.items():
            await storage.note_in_force(store.database, name, provider.terms)
        for row in await storage.abandoned(store.database, DAYS_TO_KEEP_ABANDONED):
            await store.remove(row, "abandoned")
        await asyncio.sleep(SECONDS_BETWEEN_ROUNDS)


async def _reseal(store: AccountStore) -> None:
    if not (older := store.vault.key_ids[1:]):
        return
    row = None
    while rows := await storage.sealed_by(store.database, older, after=row):
        for row in rows:
            if tokens := store.open(row):
                await storage.reseal(store.database, row, store.seal(row, tokens))
    if not await storage.sealed_by(store.database, older, after=None):
        log.info("connections_key_rotated", advice="Only the first key is needed now")
