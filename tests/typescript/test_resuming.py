"""The packed SDK's text, send back, connections and resume worker, against real services."""

import pytest

import handrail
from handrail.subscriber import Subscriber
from handrail.tools.model_calls import derived_id
from tests.harness import eventually
from tests.sdk.desk import EDITED, OWNER, REFUND
from tests.typescript.project import HERE


async def test_a_watcher_who_comes_in_mid_sentence_sees_the_whole_text(desk, start, token):
    agent, seen = await start("write"), []
    await desk.events("r", "REVIEW")
    async with Subscriber(token(OWNER)) as subscriber:
        await subscriber.subscribe_run("r", on_text=lambda _, text: seen.append(text))
        await eventually(lambda: seen and seen[-1] == "Hi 😀" + "." * 500)
        await desk.decide(reviewed_data="Ada")
        async for push in subscriber:
            if push.data.get("node_id") == "answer":
                break

    whole = "Hi 😀" + "." * 500 + "Ada" + "😀" * 70_000
    assert (push.data["status"], push.data["output_data"]["text"]) == ("FAILED", [whole])
    assert all(whole.startswith(text) and not text.partial for text in seen)
    assert seen[-1] == whole
    assert await agent.result() <= 6


async def test_what_is_sent_back_is_asked_again_under_pythons_ids(desk, admin, start, monkeypatch):
    await desk.start("tools")
    key = await admin("POST", "/api/keys", agent="laptop", personal=True)
    agent, asked = await start("revise", apiKey=key["key"]), []
    for sends_back in (True, False, True, False):
        await agent.waits(len(asked) + 1)
        vote = {"approved": False, "revise": True, "message": "Less"} if sends_back else {}
        asked.append(await desk.decide(**vote))

    assert await agent.result() == [True, False]
    assert (agent.said("acted"), desk.refunds()) == ([EDITED], [40])
    first = derived_id(OWNER, "r", "review", "offer", None)
    assert asked[1].node_exec_id == key["id_prefix"] + derived_id(first, "revision")
    assert [asked[1].revises, asked[3].revises] == [asked[0].node_exec_id, asked[2].node_exec_id]

    assert await (await start("revised", apiKey=key["key"])).result() == ["AlreadyDone", EDITED]
    monkeypatch.setenv("HANDRAIL_KEY", key["key"])
    async with handrail.AsyncRun("desk", user_id=OWNER, run_id="r", pause_after=0) as run:
        assert (await run.call_tool("refund", EDITED)).data == EDITED
    assert desk.refunds() == [40]


async def test_a_send_back_that_ends_the_run_withdraws_nothing(desk, start):
    agent = await start("twoAtOnce")
    await agent.waits(2)
    one, other = await desk.pending()
    await desk.decide(one, approved=False, revise=True, message="Less")

    error = await agent.error()
    assert (error["name"], error["revise"]) == ("Rejected", True)
    assert (await desk.waiting()).node_exec_id == other.node_exec_id


@pytest.mark.parametrize("config", [HERE / "mail.toml"], ids=["mail"])
async def test_the_runner_may_ask_for_a_connection_but_no_tool_for_another_try(
    desk, admin, start, monkeypatch
):
    monkeypatch.setenv("HANDRAIL_CONNECTIONS_KEY", "k" * 32)
    await desk.start("tools")
    key = (await admin("POST", "/api/keys", agent="support", connections=["mail"]))["key"]

    first, again = await (await start("callTwice", apiKey=key)).result()

    assert (first["success"], first["type"], again) == (False, "need_connection", first)
    assert first["connectUrl"] in first["message"]

    # With `revise`, its next call would have a new id, and run again.
    imitation = await (await start("imitate")).result()
    assert (imitation["success"], imitation["revise"]) == (True, False)


async def test_a_worker_with_only_a_key_resumes_runs_and_tries_again(desk, admin, start):
    refused = await (await start("work")).error()
    assert (refused["status"], "`queues`" in refused["message"]) == (403, True)

    key = (await admin("POST", "/api/keys", agent="support", queues=["desk"]))["key"]
    pause = await (await start("review", apiKey=key, resumeQueue="desk")).error()
    assert pause["reviewUrl"].endswith(pause["reviewId"])
    worker = await start("work", apiKey=key, resumeQueue="desk")
    await desk.decide()
    await eventually(lambda: worker.said("done"))
    worker.interrupt()

    assert await worker.result() == 2
    assert worker.said("acted") == [REFUND]
    assert len(worker.said("done")[0]["receipts"]) == 1
    assert worker.said("renew")[0] == worker.said("done")[0]
    assert [review.node_id for review in await desk.pending()] == ["later"]
