"""What `handrail migrate --after-restore` and `--moved` do to the tool runner's tables."""

from handrail_service.storage.database import Database
from handrail_tools.operations.change import Limits
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.restores.storage import lock_unfinished_with_effects
from handrail_tools.restrictions import storage as restrictions
from handrail_tools.schema import continuity

_CAUSE = "the database was restored from a backup that was made before the call had ended"
_BATCH = 200


async def note_move(database: Database) -> None:
    await continuity.vouch(database)


async def recover(database: Database) -> int:
    """Mark as `unknown` each call that may have had its effect since the backup; count them."""
    # A runner that has no review service has lost no key or stop, and nobody could confirm.
    if await restrictions.newer_than(database, None):
        await continuity.hold(database)
    store, count = OperationStore(database, Limits()), 0
    while True:
        async with store.locking() as (transaction, changed):
            unfinished = await lock_unfinished_with_effects(transaction, _BATCH)
            changed += (operation.give_up(_CAUSE) for operation in unfinished)
        if not changed:
            await continuity.vouch(database)
            return count
        count += len(changed)
