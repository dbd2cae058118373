"""The cycle that an SDK sends: create, wait by id, claim and dispatch at once, and report."""

import asyncio

from delivery_receivers import HttpReceiver
from review_desk import BUDGET, audited
from tests.harness import eventually


async def test_a_cycle_writes_its_review_four_times(desk, sql):
    await desk.request("other")
    await desk.request(will_wait=True)
    assert await desk.get("service", "/status/r1") == {"status": "WAITING"}
    assert await desk.get("service", "/status/r1", wait=0.01) == {"status": "WAITING"}
    await desk.get("service", "/status/nothing", wait=30, expect=404)
    held = [
        asyncio.create_task(desk.get("service", f"/status/{name}", wait=30))
        for name in ("r1", "other")
    ]

    async def both_are_held():
        return await desk.metric("handrail_review_waiters") == 2

    await eventually(both_are_held)
    await desk.vote("alice")
    assert await held[0] == {"status": "APPROVED"}
    assert not (await desk.review())["processed"]

    for claim, is_first in (("mine", True), ("mine", True), ("late", False)):
        answer = await desk.request(claim=claim, dispatches=True)
        outcome = answer["review"]["outcome"]["status"]
        assert (answer["first_use"], outcome) == (is_first, "dispatched")
    done = {"status": "succeeded"}
    reported = await desk.call("service", "POST", "/items/r1/outcome", done)
    assert reported == await desk.get("service", "/items/r1") | {"waiting_in_run": 1}
    assert await sql.fetchval("SELECT version FROM reviews WHERE node_exec_id = 'r1'") == 4
    assert (await audited(sql, "r1"))[-3:] == ["claimed", "outcome", "outcome"]

    await desk.vote("alice", "other", approved=False)
    assert await held[1] == {"status": "REJECTED"}
    assert (await desk.request("other", claim="a", dispatches=True))["review"]["outcome"] is None
    assert (await desk.call("service", "POST", "/items/r1/outcome", done))["waiting_in_run"] == 0


async def test_a_webhook_hears_of_a_decision_that_is_dispatched_as_it_is_made(open_desk, serve):
    receiver = HttpReceiver()
    hook = f'[[webhook]]\nurl = "{await serve(receiver.app)}/hook"\nsecret = "whsec_{"a" * 32}"'
    desk = await open_desk(f"{BUDGET}\n{hook}")
    review = await desk.refund("r1", 1, claim="mine", dispatches=True, facts={"paid": 5})
    assert review["outcome"]["status"] == "dispatched"
    await eventually(lambda: any(b"review.decided" in body for body, _ in receiver.posts["/hook"]))
