"""What has been erased never runs again, and what comes late does not bring its content back."""

import asyncio

import pytest

from handrail import AsyncRun, Erased
from handrail.runs.endings import is_final
from tests.erasure.office import kinds_left
from tests.erasure.searching import found_in_tables, mark
from tests.harness import eventually
from tests.keys_and_stops.company import SERVICE

BUDGET = """
[[total]]
name = "paid"
nodes = ["mail"]
sum = "data.amount"
per = ["data.to"]
window = "1h"

[[policy]]
name = "all"
nodes = ["mail"]
reviewers = ["user:alice"]
allow_owner = true
"""


async def test_an_erased_review_is_withdrawn_refused_and_grants_nothing(office, sql):
    await office.start("review")
    for id in ("waits", "unclaimed", "claimed", "kept"):
        await office.ask(SERVICE, id, input_data=mark("payload") if id != "kept" else 1)
    await office.approve("unclaimed", auto_approve_future=True)
    await office.approve("claimed")
    await office.ask(SERVICE, "claimed", input_data=mark("payload"), claim="first")
    await office.step("claimed", user_id="bob")
    held = asyncio.create_task(
        office.ask(SERVICE, "waits", input_data=mark("payload"), wait=60, expect=None)
    )
    await office.until_held()
    await office.until_recorded()

    for id in ("waits", "unclaimed", "claimed"):
        assert (await office.erase(node_exec_id=id))["erased"]["reviews"] == 1
        for data in (mark("payload"), None):
            again = await office.ask(SERVICE, id, input_data=data, claim="first", expect=410)
            assert again["code"] == "erased"

    woken = await held
    assert woken.status_code == 410 or not woken.json()["decision"]["should_proceed"]
    assert (await office.review("waits"))["resolution"] == "cancelled"
    assert (await office.ask(SERVICE, "new"))["decision"] is None
    assert not (await office.review("kept"))["erased"]
    await office.approve("waits", expect=400)

    late = await office.report("claimed", "succeeded", message=mark("outcome"), digest=mark("ran"))
    assert (late["outcome"]["status"], late["outcome"]["message"]) == ("succeeded", None)
    await office.step("claimed", input_data={"to": mark("late")})
    await office.until_recorded()
    assert await found_in_tables(sql) == {}
    alices, bobs = [await office.get(SERVICE, "/api/runs/run", user_id=u) for u in ("alice", "bob")]
    assert ({s["node_exec_id"] for s in alices["steps"]}, alices["complete"]) == (
        {"kept", "new"},
        False,
    )
    assert len(bobs["steps"]) == 1


async def test_the_sdk_raises_erased_which_a_worker_does_not_retry(office):
    await office.start("review", '[[policy]]\nname = "all"\nnodes = ["mail"]\naction = "allow"')

    async def attempt():
        async with AsyncRun("shop", user_id="alice", run_id="run") as run:
            return (await run.review("mail", {"to": "ann"})).review

    await office.erase(node_exec_id=(await attempt()).node_exec_id)
    with pytest.raises(Erased, match="has been erased") as raised:
        await attempt()
    assert is_final(raised.value)


async def test_it_cancels_queued_calls_and_waits_for_running_ones(office, sql):
    await office.start_both(max_long_running_tools=1)
    text = {"text": mark("argument")}
    running, queued, waiting = [
        (await office.call(SERVICE, "export", text, id=id))["operation_id"] for id in "abc"
    ]
    await office.approve(running)
    await eventually(lambda: office.effects("export"))
    await office.approve(queued)
    await office.until(queued, "processed")
    lost = await office.run_reviewed("lose", text, id="d")

    erasure = await office.begin(user_id="alice")
    await office.until_waiting_for(erasure, "a call that is running")
    later = await office.refund(SERVICE)
    office.release()
    assert (await office.until_done(erasure))["erased"]["calls"] == 4

    operations = [await office.operation(id) for id in (running, queued, waiting, lost)]
    assert [o["status"] for o in operations] == ["succeeded", "cancelled", "cancelled", "unknown"]
    assert {(o["erased"], o["arguments"], o["result"]) for o in operations} == {(True, None, None)}
    assert (await office.review(running))["outcome"]["status"] == "succeeded"
    assert (await office.operation(later))["status"] == "awaiting_review"
    for id in "abc":
        assert (await office.call(SERVICE, "export", text, id=id, expect=410))["code"] == "erased"
    collected = await office.call(SERVICE, "get_operation", {"operation_id": running})
    assert (collected["success"], collected["error"]) == (False, "erased")
    assert len(office.effects("export")) == 1

    finding = {"status": "failed", "message": mark("settlement")}
    await office.send(office.admin, "POST", f"/api/tools/operations/{lost}/settle", finding)

    async def is_reported():
        return (await office.review(lost))["outcome"]["status"] == "failed"

    await eventually(is_reported)
    await office.until_recorded()
    assert await found_in_tables(sql) == {}


async def test_an_mcp_retry_of_an_erased_call_is_not_taken_for_a_new_one(office):
    await office.start_both('[[policy]]\nname = "all"\nnodes = ["refund"]\naction = "allow"')
    for meta in ({}, {"idempotencyKey": "first"}):
        first = await office.mcp(SERVICE, "refund", {"amount": len(meta)}, **meta)
        assert first["type"] != "error", first
        (id,) = await office.listed(SERVICE, "/api/tools/operations", "operation_id", limit=1)
        assert (await office.erase(node_exec_id=id))["erased"]["calls"] == 1
        again = await office.mcp(SERVICE, "refund", {"amount": len(meta)}, expect=410, **meta)
        assert again["code"] == "erased"
    assert len(office.effects("refund")) == 2
    await office.mcp(SERVICE, "refund", {"amount": 0}, idempotencyKey="second")
    assert len(office.effects("refund")) == 3


async def test_an_erased_amount_counts_until_it_leaves_its_window(office, sql):
    await office.start("review", BUDGET)
    for id in ("approved", "rejected"):
        await office.ask(SERVICE, id, input_data={"amount": 10, "to": id})
        await office.approve(id, approved=id == "approved")
    assert kinds_left(await office.erase(node_exec_id="rejected")) == ["run", "stream"]
    assert await sql.fetchval("SELECT count(*) FROM accounts") == 1
    for _ in range(2):
        left = (await office.erase(node_exec_id="approved"))["remaining"][0]
        assert (left["kind"], left["count"], bool(left["until"])) == ("totals", 1, True)
    await office.ask(SERVICE, "next", input_data={"amount": 1, "to": "approved"})
    assert (await office.review("next", office.admin))["totals"] == {"paid": 11}


async def test_who_may_erase_and_how_it_is_asked(office, token, handrail):
    await office.start("review")
    await office.begin(token("root", admin=True, for_tools=True), 403, user_id="alice")
    key = await office.key()
    both = {"user_id": "alice", "node_exec_id": "r1"}
    for body in ({}, both, {"user_id": ""}, *({"user_id": "a", "reason": r} for r in (" ", key))):
        await office.begin(expect=422, **body)
    await office.get(office.admin, "/api/erasures/retention", expect=404)

    async def erase(*options):
        return await handrail("erase", *options, "--token", office.admin, check=False)

    assert "--for-user" in (await erase("-m", "Why")).stderr
    assert "Found nothing to erase" in (await erase("--review", "typo", "-m", "Why")).stdout
    (erasure,) = (await erase("--list", "--json")).json()
    assert (await erase("--show", erasure["id"], "--json")).json() == erasure

    async def records():
        return (await office.get(office.admin, "/api/review/audit", all="true"))["items"]

    async def is_audited():
        (record,) = [each for each in await records() if each["event"] == "erased"] or [None]
        return record

    record = await eventually(is_audited)
    assert (record["actor"], record["details"]["reason"]) == ("user:root", "Why")
    assert record["details"]["erasure_id"] == erasure["id"]
