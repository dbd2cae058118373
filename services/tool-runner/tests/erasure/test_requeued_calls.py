"""An erasure that meets an unknown call just as its runner queues it again."""

import asyncio

from handrail_service.internal.call_erasures import CallsToErase
from handrail_tools.erasure.commands import erase
from handrail_tools.operations.operation import LAPSED, now
from runner_support import queued_call
from tests.harness import eventually

IS_ANYONE_WAITING = """
    SELECT count(*) FROM pg_locks WHERE transactionid = pg_current_xact_id()::xid AND NOT granted
"""


async def test_an_erasure_does_not_pass_over_a_call_that_is_queued_again(store):
    claimed = await store.add(queued_call("send").start())
    await store.save(lapsed := claimed.recover(LAPSED, max_attempts=3))
    calls = CallsToErase(batch="first", user_id="alice", before=now())
    async with store.locking() as (transaction, changed):
        await transaction.fetch("SELECT FROM handrail_tools.operations FOR UPDATE")
        erasing = asyncio.create_task(erase(store, calls))
        await eventually(lambda: transaction.value(IS_ANYONE_WAITING))
        changed.append(lapsed.under(claimed, patience=300).never_sent())
    assert (await erasing).waiting_for
    await erase(store, calls)
    assert (await store.read(claimed.id)).status == "cancelled"
