import asyncio

import pytest

import handrail
from handrail.errors import ConfigurationError
from tests.sdk.desk import EDITED, OWNER, REFUND, statuses


@pytest.fixture
def frameworks(_no_framework_telemetry):
    # Imported here, so that collecting other tests does not load three frameworks.
    from tests.sdk import framework_agents

    return framework_agents


@pytest.fixture(params=["LangChain", "OpenAIAgents", "PydanticAI"])
def agent(request, frameworks):
    return getattr(frameworks, request.param)()


@pytest.fixture
async def desk(desk):
    await desk.start("tools")
    return desk


async def in_run(run_id, work, *arguments, **options):
    async with handrail.AsyncRun("desk", user_id=OWNER, run_id=run_id, **options):
        return await work(*arguments)


async def test_approve_edit_and_reject_while_the_agent_waits(agent, desk):
    async def decided(run_id, **vote):
        running = asyncio.create_task(in_run(run_id, agent.start))
        before = desk.refunds()
        review = await desk.decide(**vote)
        assert (review.graph_exec_id, review.payload) == (run_id, REFUND)
        return await running, desk.refunds()[len(before) :]

    told, refunds = await decided("approve")
    assert (told["data"], refunds) == (REFUND, [100])
    told, refunds = await decided("edit", reviewed_data=EDITED, message="Only the lamp")
    assert (told["arguments"], told["review_message"], refunds) == (EDITED, "Only the lamp", [40])
    told, refunds = await decided("reject", approved=False, message="Too much")
    assert (told["type"], refunds) == ("rejected", [])
    assert "Too much" in told["message"]

    assert agent.offered.keys() == {"refund", "note"}
    assert agent.offered["refund"]["required"] == ["order_id", "amount"]
    events = await desk.events("approve")
    assert statuses(events)[0] == "RUNNING"
    assert statuses(events, "model") == ["RUNNING", "COMPLETED"] * 2
    assert statuses(events, "note") == ["RUNNING", "COMPLETED"]
    assert {"result": ["Noted: hello"]} in [event.get("output_data") for event in events]
    assert statuses(events, "refund")


async def test_one_saved_state_resumed_twice_at_once_refunds_once(agent, desk, frameworks):
    saved = await in_run("run", agent.start, pause_after=0)
    assert isinstance(saved, frameworks.Saved)
    assert desk.refunds() == []

    await desk.decide(reviewed_data=EDITED)
    twice = [in_run("run", agent.resume, saved, pause_after=0) for _ in range(2)]
    first, second = await asyncio.gather(*twice)

    assert first == second
    assert first["data"] == EDITED
    assert desk.refunds() == [40]


async def test_the_frameworks_own_approval_approves_nothing(desk, frameworks):
    graph = frameworks.LangChain()
    saved = await in_run("graph", graph.start, pause_after=0)
    for _ in range(2):
        saved = await in_run("graph", graph.resume, saved, pause_after=0)
    await desk.decide(approved=False)
    assert (await in_run("graph", graph.resume, saved, pause_after=0))["type"] == "rejected"

    def reject(review):
        return desk.decide(review, approved=False)

    agent = frameworks.OpenAIAgents()
    saved = await in_run("agent", agent.start, pause_after=0)
    told = await in_run("agent", agent.resume, saved, pause_after=0, on_wait=reject)
    assert told["type"] == "rejected"
    assert desk.refunds() == []

    agent = frameworks.OpenAIAgents(own_approval=True)
    saved = await in_run("both", agent.start, pause_after=0)
    saved = await in_run("both", agent.resume, saved, on_wait=reject)
    assert isinstance(saved, frameworks.Saved), "the agent's own tool still awaits its approval"


async def test_a_frameworks_own_pause_inside_a_run_is_no_failure(desk, frameworks):
    from langgraph.errors import GraphInterrupt, ParentCommand
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred

    def raising(error):
        def on_wait(_):
            raise error

        return on_wait

    pauses = [GraphInterrupt(), ApprovalRequired(), CallDeferred()]
    for pause in pauses:
        with pytest.raises(type(pause)):
            async with handrail.AsyncRun("desk", user_id=OWNER, on_wait=raising(pause)) as run:
                await run.review("pay", REFUND)
    assert len(await desk.pending()) == len(pauses)

    with pytest.raises(ParentCommand):
        async with handrail.AsyncRun("desk", user_id=OWNER, run_id="handed-over"):
            raise ParentCommand(frameworks.Command(goto="next"))
    assert (await desk.events("handed-over"))[-1]["outputs"] == {}


async def test_misuse_is_named(desk, frameworks):
    for agent in (frameworks.LangChain(), frameworks.OpenAIAgents(), frameworks.PydanticAI()):
        with pytest.raises(handrail.HandrailError, match="No run is open"):
            await agent.start()
    with pytest.raises(ConfigurationError, match="no tool named 'refnud'"):
        await frameworks.handrail_tools(["refnud"])

    def refund() -> None:
        """Refund without a review."""

    model = frameworks.GenericFakeChatModel(messages=iter(()))
    graph = frameworks.create_agent(model, [refund], middleware=[frameworks.HandrailMiddleware()])
    async with handrail.AsyncRun("desk", user_id=OWNER):
        with pytest.raises(ConfigurationError, match="both have a tool named 'refund'"):
            await graph.ainvoke({"messages": ["Hello"]})
        with pytest.raises(handrail.HandrailError, match="would block this AsyncRun"):
            graph.invoke({"messages": ["Hello"]})
