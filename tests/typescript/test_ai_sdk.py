"""The packed SDK's tools, in both versions of the real `ai` package, with a scripted model."""

import pytest

from handrail.tools import ToolsClient
from handrail.tools.model_calls import derived_id
from tests.harness import eventually
from tests.sdk.desk import EDITED, OWNER
from tests.typescript.photo_tool import PNG
from tests.typescript.project import HERE


@pytest.fixture
def config():
    return HERE / "small_refunds.toml"


@pytest.fixture
async def program(desk, each_ai):
    await desk.start("tools")
    node, project = each_ai
    return node, project / "models.js"


async def test_a_streaming_model_is_told_of_an_edit_and_a_swallowed_abort_withdraws(desk, start):
    agent = await start("stream")
    await desk.decide(reviewed_data=EDITED, message="Only the lamp")
    await agent.result()

    order, refund = agent.told()
    assert (order["data"]["paid"], refund["data"], desk.refunds()) == (2000, EDITED, [40])
    assert refund["review_message"] == "Only the lamp"

    agent = await start("abortTheStream", runId="aborted")
    await agent.waits()
    review = await desk.waiting()
    agent.interrupt()

    assert (await agent.error())["name"] == "AbortError"
    assert (await desk.read(review)).resolution == "cancelled"


async def test_a_paused_agent_resumes_in_another_process_and_runs_each_call_once(desk, start):
    assert await (await start("pause", pauseAfterMs=0)).result() == "paused"
    assert await desk.events("r", "REVIEW")
    reviews = {review.payload["amount"]: review for review in await desk.pending()}
    await desk.decide(reviews[100])
    error = await (await start("pause", pauseAfterMs=0)).error()
    assert (error["name"], error["reviewId"]) == ("Paused", reviews[50].node_exec_id)
    await desk.decide(reviews[50], approved=False, message="Once is enough")

    for in_new_process in (True, False):
        agent = await start("pause", in_new_process, pauseAfterMs=0)
        assert await agent.result() == "Done"
        assert [told["type"] for told in agent.told()] == ["result", "result", "rejected"]
        assert "Once is enough" in agent.told()[2]["message"]
        assert not any("repeat" in told for told in agent.told())
    assert desk.refunds() == [100]


async def test_no_call_runs_or_waits_unless_its_reply_ended_whole(desk, start, each_ai):
    is_version_7 = each_ai[1].name == "ai-7"
    agent = await start("cutOff" if is_version_7 else "cutOffWrapped")
    await agent.result()
    told = [output["value"] for output in agent.said("told")]
    for ending in ("length", "content-filter"):
        assert sum(f"cut off or discarded ({ending})" in text for text in told) == 2 * 2 * 2

    scenario = "pauseInAStream" if is_version_7 else "pauseInAWrappedStream"
    whole = await start(scenario, pauseAfterMs=0, runId="whole")
    assert await whole.result() == ["tool-approval-request", *["tool-call"] * 2, "tool-result"]
    assert (await desk.waiting()).payload["amount"] == 100

    if is_version_7:
        # In the same process, and with an id that has just come in another run's whole reply.
        await (await start("cutOffUnwatched")).result()
    async with ToolsClient() as tools:
        assert (await tools.operations(user_id=OWNER, session_id="r")).items == []


async def test_the_framework_neither_decides_a_call_nor_lets_a_model_repeat_a_lost_one(desk, start):
    agent = await start("approveInTheFramework", pauseAfterMs=0)
    await desk.events("r", "REVIEW")
    await desk.decide(approved=False)

    assert await agent.result() == "Done"
    assert ([told["type"] for told in agent.told()], desk.refunds()) == (["rejected"], [])

    agent = await start("loseTheResult", outageMs=0, runId="lost")

    assert (await agent.error())["name"] == "Unavailable"
    async with ToolsClient() as tools:
        stored = (await tools.operations(user_id=OWNER, session_id="lost")).items
    assert [operation.arguments["amount"] for operation in stored] == [1]

    # A run that may pause withdraws nothing for an erasure.
    agent = await start("erasedWhileFollowed", pauseAfterMs=60_000, runId="erased")
    assert (await agent.error())["name"] == "Erased"
    assert (await desk.waiting()).payload["amount"] == 100


async def test_a_wayward_model_runs_each_of_its_calls_once_under_pythons_ids(desk, start):
    agent = await start("wayward")
    await agent.result()
    errors = [told["message"] for told in agent.told()[4:]]
    for cause, message in zip(["past 2^53", "amount", "JSON object"], errors, strict=True):
        assert cause in message
    assert sorted(desk.refunds()) == [1, 1, 2, 3]
    async with ToolsClient() as tools:
        ids = {each.tool_call_id for each in (await tools.operations(user_id=OWNER)).items}
    keys = "call_0", "call_0_2", "twice"
    assert ids > {derived_id(OWNER, "r", "model call", "refund", key) for key in keys}

    again = await start("wayward")
    await again.result()
    assert [told.get("repeat") for told in again.told()[:4]] == [True] * 4
    assert len(desk.refunds()) == 4

    await (await start("wayward", turn=2)).result()
    assert len(desk.refunds()) == 8


@pytest.mark.parametrize("config", [HERE / "photos.toml"], ids=["photos"])
async def test_a_model_is_shown_an_image_and_then_told_of_a_stop(admin, start, each_ai):
    agent = await start("photo")
    await agent.result()
    [(text, image)] = [output["value"] for output in agent.said("told")]
    kind = {"ai-6": "image-data", "ai-7": "file-data"}[each_ai[1].name]
    assert (image["type"], image["mediaType"], image["data"]) == (kind, "image/png", PNG)
    assert "deprecated" not in agent.log()
    assert PNG not in text["text"]
    assert "Cannot be shown to a model" in text["text"]
    assert '"photons":2.5e+18' in text["text"]
    assert 'no tool named "refnud"' in (await (await start("unknown")).error())["message"]

    await admin("POST", "/api/stops", reason="No photographs", agent="support")

    async def is_told():
        agent = await start("photo")
        await agent.result()
        return "No photographs" in str(agent.said("told"))

    await eventually(is_told)
