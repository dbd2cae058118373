"""Ending the calls whose account is gone, so that nobody is left to review what cannot run."""

import asyncio

from handrail_service.continuity.guard import Continuity
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.reviews.commands.tokens import CallTokens
from handrail_tools.running.storage import queue

# A call that is approved sooner ends in the same way, when it comes to run.
LOOK_SECONDS = 60.0
BATCH = 200


async def end_calls_of_lost_accounts(
    store: OperationStore, tokens: CallTokens, continuity: Continuity
) -> None:
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        while not continuity.is_held and (
            lost := await queue.of_lost_accounts(store.database, BATCH)
        ):
            for operation in lost:
                await store.save_or_reread(operation.refuse(await tokens.loss_of(operation)))
