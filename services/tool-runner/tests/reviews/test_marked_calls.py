"""Once a run has been given what a marked tool read, no request of it is judged unmarked."""

import asyncio

import pytest

from handrail_tools.review_link import ReviewLink
from handrail_tools.running.jobs import taker
from runner_support import bearer

POLICIES = """
[[mark]]
name = "outside"
nodes = ["echo", "slow_read", "export", "greet"]

[[policy]]
name = "after-reading"
nodes = ["send"]
when = "marks.outside"

[[policy]]
name = "other-mail"
nodes = ["send"]
action = "allow"
"""


@pytest.fixture(autouse=True)
def marked(shop):
    shop.configure(POLICIES)


async def sending(shop, run, **options):
    """The mark that holds up a mail of this run; or None, if it is sent unasked."""
    output = await shop.call("send", session_id=run, **options)
    if output["type"] == "result":
        return None
    [mark] = (await shop.review(output["operation_id"], shop.token("root", admin=True)))["marks"]
    return mark


async def test_a_send_that_races_a_read_is_marked_as_soon_as_the_read_can_have_begun(
    shop, monkeypatch
):
    set_marks, asked = ReviewLink.set_marks, []

    async def counted(link, call):
        asked.append(call.graph_exec_id)
        await set_marks(link, call)

    monkeypatch.setattr(ReviewLink, "set_marks", counted)
    await shop.start_both()
    assert await sending(shop, "slow") is None
    reading = asyncio.create_task(shop.call("slow_read", id="the read", session_id="slow"))
    await shop.until_effects("slow_read")
    mark = await sending(shop, "slow")
    assert (mark["node_id"], mark["node_exec_id"]) == ("slow_read", "the read")
    assert await sending(shop, "slow", token=shop.token("bob", for_tools=True)) is None
    shop.release()
    await reading

    async def read_and_send(run):
        assert (await shop.call("echo", session_id=run))["success"]
        return await sending(shop, run)

    # Two at once in each run, so that one read finds the other's mark on its way.
    assert all(await asyncio.gather(*(read_and_send(f"run-{n // 2}") for n in range(10))))
    asked.clear()
    await shop.call("echo", session_id="run-0")
    assert asked == []


async def test_a_mark_outlives_the_runner_that_is_killed_after_the_read(shop):
    await shop.start_reviews()
    runner = await shop.spawn()
    assert (await shop.call("echo"))["success"]
    await runner.kill()
    await shop.start()
    assert await sending(shop, "chat-1")
    assert shop.effects("send") == []


async def test_no_marked_tool_runs_while_the_review_service_is_down(shop, monkeypatch):
    monkeypatch.setattr(taker, "SECONDS_BEFORE_ANOTHER_TRY", 0.05)
    monkeypatch.setattr(taker, "POLL_SECONDS", 0.1)
    shop.release()
    await shop.start(tool_away_timeout="1ms")
    for name in ("slow_read", "greet"):
        refusal = await shop.call(name, id=name)
        assert (refusal["error"], "sets a mark" in refusal["message"]) == ("unavailable", True)
    queued = await shop.begin("export", session_id="long")
    assert (await shop.call("whoami"))["success"]
    assert (await shop.operation(queued, wait=0.5))["status"] == "queued"
    assert shop.effects() == []

    await shop.start_reviews()
    assert (await shop.ending(queued))["success"]
    assert (await shop.call("greet", id="greet"))["success"]
    assert await sending(shop, "long")
    assert await sending(shop, "chat-1")


async def test_collecting_a_result_marks_the_run_that_collects_it(shop):
    shop.release()
    await shop.start_both()
    admin = bearer(shop.token("root", admin=True))
    made = await shop.http.post(f"{shop.review_url}/api/keys", json={"agent": "a"}, headers=admin)
    agent = {"token": made.json()["key"], "user_id": "alice"}
    id = await shop.begin("export", **agent)
    await shop.ending(id)

    collected = await shop.call("get_operation", {"operation_id": id}, session_id="tool", **agent)
    assert collected["data"] == "exported"
    await shop.request("GET", f"/operations/{id}?session_id=route", agent["token"])
    await shop.request("POST", f"/operations/{id}/cancel?session_id=cancel", agent["token"])
    for run in ("tool", "route", "cancel"):
        assert (await sending(shop, run, **agent))["node_exec_id"] == id
    assert await sending(shop, "another", **agent) is None

    # Two agents of one service share a run, and the second repeats the call of the first.
    shared = {"token": shop.key, "user_id": "alice"}
    for name in ("first", "second"):
        await shop.call("greet", id="same", session_id="shared", agent=name, **shared)
        assert await sending(shop, "shared", agent=name, **shared)

    await shop.serve.stop(shop.review_url)
    unmarked = await shop.request("GET", f"/operations/{id}?session_id=late", agent["token"])
    assert (unmarked.status_code, "exported" in unmarked.text) == (503, False)
