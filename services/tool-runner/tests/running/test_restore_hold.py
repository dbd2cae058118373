"""No stored call is dispatched between a restore and an admin's confirmation."""

from handrail_tools.operations.operation import now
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
