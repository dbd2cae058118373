"""What `handrail migrate --after-restore` and `--moved` do to the tool runner's tables."""

from handrail_service.storage.database import Database
from handrail_tools.operations.change import Limits
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.restores.storage import lock_open_writes
from handrail_tools.restrictions import storage as restrictions
from handrail_tools.schema import continuity

_BATCH = 200


async def note_move(database: Database) -> None:
    await continuity.vouch(database)


async def recover(database: Database) -> int:
    """Mark as `unknown` each call that may have had its effect since the backup; count them."""
    # A runner that has no review service has lost no key or stop, and nobody could confirm.
    if await restrictions.newer_than(database, None):
        await continuity.hold(database)
    store, count, after = OperationStore(database, Limits()), 0, ""
    while True:
        async with store.locking() as (transaction, changed):
            found = await lock_open_writes(transaction, after, _BATCH)
            changed += filter(None, (operation.after_restore() for operation in found))
        if not found:
            await continuity.vouch(database)
            return count
        count, after = count + len(changed), found[-1].id
