"""A restore has no call dispatched twice, and none before an admin has confirmed it."""

from handrail_tools.operations.operation import LAPSED, now
from handrail_tools.restores import commands as restores
from handrail_tools.running.jobs.taker import Taker
from handrail_tools.schema import continuity
from runner_support import queued_call
from tests.harness import eventually


async def test_a_runner_that_starts_during_a_hold_claims_nothing(shop, store, monkeypatch):
    take_some, counts = Taker._take_some, []

    async def counted(taker, passed_over):
        counts.append(await take_some(taker, passed_over))
        return counts[-1]

    monkeypatch.setattr(Taker, "_take_some", counted)
    monkeypatch.setattr("handrail_tools.running.jobs.taker.POLL_SECONDS", 0.1)
    # A restore leaves only the calls that read in the queue.
    read = await store.add(queued_call("echo", read_only=True))
    await continuity.hold(store.database)
    await shop.start()
    await eventually(lambda: counts)
    assert (await store.reread(read)).status == "queued"

    assert await continuity.confirm(store.database, now())
    assert (await shop.ending(read.id))["status"] == "succeeded"


async def test_a_runner_that_outlives_a_restore_takes_back_no_claim(store, monkeypatch):
    """It may have done so already, and another replica run the call, since the backup."""
    monkeypatch.setattr(restores, "_BATCH", 2)
    running, lapsed, unsure = [await store.add(queued_call("pay", id).start()) for id in "abc"]
    await store.save(lapsed.recover(LAPSED, max_attempts=3))
    await store.save(unknown := unsure.give_up("the bank did not answer"))

    assert await restores.recover(store.database) == 2

    for claimed in (running, lapsed):
        stored = await store.reread(claimed)
        assert (stored.status, stored.under(claimed, patience=300)) == ("unknown", None)
    assert await store.reread(unsure) == unknown
    assert await restores.recover(store.database) == 0
