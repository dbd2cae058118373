"""The SDK with an agent's key, and under a stop."""

import asyncio
import os
import pickle

import pytest

import handrail
from handrail.errors import ApiError, Unavailable
from handrail.events import EventPublisher
from handrail.models import OutcomeReport
from handrail.review import HITLReviewHelper, ReviewClient
from handrail.tools import ToolsClient
from handrail.tools.model_calls import derived_id
from tests.harness import eventually
from tests.sdk.admin import admin, personal_keys
from tests.sdk.desk import EDITED, OWNER, REFUND, statuses

__all__ = ["admin", "personal_keys"]

AN_AGENTS_SETTINGS = {"HANDRAIL_REVIEW_URL", "HANDRAIL_TOOLS_URL"}


@pytest.fixture
def become_agent(desk, admin, monkeypatch):
    """Make a key, and leave this process no other secret and no address of the broker."""

    async def become(**scope):
        await desk.start("tools", "gateway")
        key = await admin("POST", "/api/keys", agent="support", **scope)
        for name in [name for name in os.environ if name.startswith("HANDRAIL_")]:
            if name not in AN_AGENTS_SETTINGS:
                monkeypatch.delenv(name)
        monkeypatch.setenv("HANDRAIL_KEY", key["key"])
        return key

    return become


def step_event(node_id="work", **fields):
    ids = {"user_id": OWNER, "graph_id": "g", "graph_exec_id": "r", "node_exec_id": "n"}
    kind = {"event_type": "node_execution_update", "status": "RUNNING"}
    return ids | kind | {"node_id": node_id} | fields


def run_event(**fields):
    ids = {"user_id": OWNER, "graph_id": "g", "id": "r"}
    return ids | {"event_type": "graph_execution_update", "status": "COMPLETED"} | fields


@pytest.mark.parametrize("personal", [False, True])
async def test_a_whole_run_needs_only_two_addresses_and_a_key(desk, become_agent, personal):
    key, awaited = await become_agent(personal=personal), []

    def agent():
        with handrail.Run("another name", user_id=OWNER, run_id="r", on_wait=awaited.append) as run:
            with run.step("think"):
                pass
            with run.review("offer", REFUND, editable=True) as offer:
                return run.call_tool("refund", offer)

    running = asyncio.create_task(asyncio.to_thread(agent))
    # A review that is decided before the run has seen it wait is never shown as REVIEW.
    await eventually(lambda: awaited)
    offer = await desk.decide(awaited.pop(), reviewed_data=EDITED)
    await eventually(lambda: awaited)
    call = await desk.decide(awaited.pop())

    assert (await running).success
    assert desk.refunds() == [40]
    assert bool(key["id_prefix"]) is personal
    assert offer.node_exec_id == key["id_prefix"] + derived_id(OWNER, "r", "review", "offer", None)
    assert offer.agent == call.agent == key["agent"]
    assert (await desk.read(offer)).outcome.status == "succeeded"
    events = await desk.events("r")
    assert statuses(events) == ["RUNNING", *["REVIEW", "RUNNING"] * 2, "COMPLETED"]
    assert statuses(events, "think") == ["RUNNING", "COMPLETED"]
    assert {e["agent"] for e in events if e.get("node_id") in (None, "think")} == {key["agent"]}


async def test_the_helper_and_the_client_add_a_personal_keys_prefix(desk, become_agent):
    key = await become_agent(personal=True)
    asked = (REFUND, OWNER, "pay", "pay-1", "r", "g", 1)
    assert await HITLReviewHelper.handle_review_decision(*asked) is None
    assert (await desk.decide()).node_exec_id == key["id_prefix"] + "pay-1"

    assert await HITLReviewHelper.update_review_processed_status(node_exec_id="pay-1")
    assert (await HITLReviewHelper.check_approval(node_exec_id="pay-1")).data == REFUND
    assert (await HITLReviewHelper.handle_review_decision(*asked)).first_use
    async with ReviewClient() as reviews:
        assert (await reviews.report_outcome("pay-1", OutcomeReport(status="failed"))).outcome

    with pytest.raises(handrail.Paused) as paused:
        async with handrail.AsyncRun("g", user_id=OWNER, pause_after=0) as run:
            await run.review("pay", REFUND)
    assert paused.value.review_id == (await desk.waiting()).node_exec_id


async def test_a_personal_key_asks_a_question(desk, become_agent):
    key = await become_agent(personal=True)
    async with handrail.AsyncRun("g", user_id=OWNER) as run:
        asking = asyncio.create_task(run.ask("order", "Which order?"))
        review = await desk.decide(reviewed_data="A-1042")
        assert await asking == await run.ask("order", "Which order?") == "A-1042"
    assert review.node_exec_id.startswith(key["id_prefix"])


@pytest.mark.parametrize("name", ["desk", "chat"])
async def test_with_the_service_key_the_runs_name_is_its_agent(desk, name):
    await desk.start("tools")
    async with handrail.AsyncRun(name, user_id=OWNER, run_id="r", pause_after=0) as run:
        for asking in (run.review("offer", REFUND), run.call_tool("refund", REFUND)):
            with pytest.raises(handrail.Paused):
                await asking
    assert [review.agent for review in await desk.pending()] == [name, name]
    *_, of_the_run = await desk.events("r", "REVIEW")
    assert of_the_run.get("agent") == (name if name == "chat" else None)


async def test_a_key_comes_before_the_service_key_and_is_never_shown(
    desk, admin, monkeypatch, caplog
):
    key = await admin("POST", "/api/keys", agent="support")
    monkeypatch.setenv("HANDRAIL_KEY", key["key"])
    caplog.set_level("DEBUG")
    async with handrail.AsyncRun("desk", user_id=OWNER, run_id="r"):
        pass
    assert {event["agent"] for event in await desk.events("r")} == {"support"}

    await admin("DELETE", f"/api/keys/{key['id']}")
    async with ReviewClient() as reviews:

        async def refusal():
            try:
                await reviews.history()
            except ApiError as error:
                return error

        error = await eventually(refusal)
        assert "revoked" in str(error)
        shown = [vars(reviews), vars(error), vars(run := handrail.Run("d", user_id=OWNER)), run]
    assert key["key"] not in f"{shown}{caplog.text}"


async def test_what_is_outside_a_keys_nodes_does_not_fail_its_run(desk, become_agent, caplog):
    await become_agent(nodes=["shown"])
    async with handrail.AsyncRun("desk", user_id=OWNER, run_id="r") as run:
        for name in ("hidden", "shown", "hidden"):
            async with run.step(name):
                pass
    events = await desk.events("r")
    assert [event.get("node_id") for event in events] == [None, "shown", "shown", None]
    assert caplog.text.count("Watchers will not see") == 1

    call = {"id": "c", "type": "function", "function": {"name": "made_up", "arguments": "{}"}}
    async with ToolsClient() as tools:
        message = {"role": "assistant", "tool_calls": [call]}
        [told] = await tools.run_tool_calls(message, session_id="s", user_id=OWNER)
    assert "do not include made_up" in told["content"]


async def test_a_refused_event_fails_alone(desk, become_agent):
    await become_agent(users=[OWNER])
    async with EventPublisher() as publisher:
        sent = [step_event("a"), step_event(user_id="stranger"), step_event("b")]
        a, refused, b = await asyncio.gather(*map(publisher.publish, sent), return_exceptions=True)
        assert (a, refused.status, b) == (None, 403, None)
        await publisher.enqueue(step_event(user_id="stranger"))
        await publisher.enqueue(run_event())
        with pytest.raises(ApiError, match="do not include stranger"):
            await publisher.flush()
    assert [event.get("node_id") for event in await desk.events("r")] == ["a", "b", None]


async def test_events_keep_their_order_through_an_outage(
    desk, become_agent, environment, proxy, monkeypatch
):
    await become_agent()
    link = await proxy(environment["HANDRAIL_REVIEW_URL"])
    monkeypatch.setenv("HANDRAIL_REVIEW_URL", link.url)
    async with EventPublisher() as publisher, EventPublisher(retry_for=0) as impatient:
        for number in range(600):
            await publisher.enqueue(step_event(input_data={"n": number, "pad": "x" * 1000}))
            if number == 300:
                await eventually(lambda: link.connections)
                link.refuse()
                link.cut()
        with pytest.raises(Unavailable):
            await impatient.publish(step_event("lost"))
        link.restore()
        await publisher.publish(run_event())
    *steps, _ = await desk.events("r")
    assert [step["input_data"]["n"] for step in steps] == list(range(600))


async def test_an_event_over_the_servers_limit_arrives_truncated(desk, become_agent):
    await become_agent()
    async with EventPublisher(max_event_bytes=8 * 1024**2) as publisher:
        await publisher.publish(run_event(inputs={"text": "x" * 5 * 1024**2}))
    [event] = await desk.events("r")
    assert event["truncated"]


async def test_a_stopped_run_goes_on_once_the_stop_is_lifted(desk, admin):
    await desk.start("tools")
    stop = await admin("POST", "/api/stops", agent="desk", reason="It loops")

    with pytest.raises(handrail.Stopped) as stopped:
        async with handrail.AsyncRun("desk", user_id=OWNER, run_id="r") as run:

            async def is_refused():
                return (await run.call_tool("list_pending_reviews", {})).stopped

            await eventually(is_refused)
            await run.review("offer", REFUND)
    copy = pickle.loads(pickle.dumps(stopped.value))
    assert (type(copy), copy.reason, copy.code) == (handrail.Stopped, "It loops", "stopped")
    *_, end = await desk.events("r", "TERMINATED")
    assert end["outputs"] == {"error": ["Stopped: It loops"]}

    await admin("DELETE", f"/api/stops/{stop['id']}")
    async with handrail.AsyncRun("desk", user_id=OWNER, run_id="r", on_wait=desk.decide) as run:
        assert (await run.review("offer", REFUND)).data == REFUND


async def test_a_retry_of_a_call_that_a_stop_ended_is_the_same_call(desk, admin):
    await desk.start("tools")

    def stop(_):
        return admin("POST", "/api/stops", agent="desk", reason="It loops")

    async with handrail.AsyncRun("desk", user_id=OWNER, on_wait=stop) as run:
        first, again = [await run.call_tool("refund", REFUND) for _ in range(2)]
    assert (first.success, again) == (False, first)


async def test_a_worker_keeps_an_approval_until_the_stop_is_lifted(
    desk, admin, monkeypatch, caplog
):
    key = await admin("POST", "/api/keys", agent="support", queues=["desk"])
    monkeypatch.setenv("HANDRAIL_KEY", key["key"])
    done = []

    async def agent(_=None):
        async with handrail.AsyncRun("desk", user_id=OWNER, run_id="r", resume_queue="desk") as run:
            done.append((await run.review("offer", REFUND)).data)

    with pytest.raises(handrail.Paused):
        await agent()
    await desk.decide()
    stop = await admin("POST", "/api/stops", agent="support", reason="Wait")
    serving = asyncio.create_task(handrail.ResumeWorker("desk", agent).serve())
    await eventually(lambda: "waits for a stop to be lifted: 'Wait'" in caplog.text)
    assert done == []

    await admin("DELETE", f"/api/stops/{stop['id']}")
    assert await eventually(lambda: done) == [REFUND]
    serving.cancel()
    await asyncio.wait([serving])


@pytest.mark.parametrize("framework", ["LangChain", "OpenAIAgents", "PydanticAI"])
async def test_an_adapter_works_with_a_key_and_tells_its_model_of_a_stop(
    desk, become_agent, admin, framework
):
    from tests.sdk import framework_agents

    agent = getattr(framework_agents, framework)()
    await become_agent(nodes=["refund"])
    async with handrail.AsyncRun("desk", user_id=OWNER, on_wait=desk.decide):
        assert (await agent.start())["data"] == REFUND

    await admin("POST", "/api/stops", node_id="refund", reason="It loops")
    async with handrail.AsyncRun("desk", user_id=OWNER) as run:

        async def is_refused():
            return (await run.call_tool("refund", {})).stopped

        await eventually(is_refused)
        told = await agent.start()
    assert (told["stopped"], told["reason"], desk.refunds()) == (True, "It loops", [100])
