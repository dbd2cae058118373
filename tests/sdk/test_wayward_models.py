"""Each adapter, with a model that misbehaves."""

import asyncio
import json
from dataclasses import dataclass
from itertools import cycle, product

import pytest
from starlette.concurrency import iterate_in_threadpool

import handrail
from handrail.tools import ToolsClient
from tests.sdk.desk import OWNER
from tests.sdk.wayward_tools import PIXEL, WAYWARD_CONFIG, effects

RING = ("call_0", "ring", "{}")


def each(key, *words):
    return [{key: word} for word in words]


# For each framework, the endings of whole replies and those of others.
ENDINGS = {
    "LangChain": (
        [
            *each("finish_reason", "tool_callstool_calls", "STOP", "TOOL_CALL"),
            {"stop_reason": "tool_use", "done_reason": "stop", "status": "completed"},
            {"finish_reason": "novel", "normalized_finish_reason": "tool_call"},
        ],
        [
            *each("finish_reason", "length", "stoplength", "MAX_TOKENS", "SAFETY", "model_length"),
            *each("stop_reason", "model_context_window_exceeded", "refusal"),
            {"stopReason": "guardrail_intervened"},
            {"done_reason": "length"},
            {"status": "incomplete"},
            {"normalized_finish_reason": "context_exceeded"},
            {"normalized_finish_reason": "stop", "finish_state": "suspended"},
        ],
    ),
    "OpenAIAgentsOverChat": (
        each("finish_reason", "tool_calls", "stop", None),
        each("finish_reason", "length", "content_filter", "novel"),
    ),
    "PydanticAI": (
        [
            *each("finish_reason", "tool_call", "stop"),
            {"provider_details": {"finish_reason": "eos"}},
        ],
        [
            *each("finish_reason", "length", "content_filter", "error"),
            {"provider_details": {"finish_reason": "schema_enforcement_failed"}},
            {"state": "incomplete"},
        ],
    ),
}


@pytest.fixture
def config():
    return WAYWARD_CONFIG


@pytest.fixture
async def desk(desk):
    await desk.start("tools")
    return desk


@pytest.fixture
def frameworks(_no_framework_telemetry):
    from tests.sdk import wayward_agents

    return wayward_agents


@pytest.fixture(params=["LangChain", "OpenAIAgents", "PydanticAI"])
def scripted(request, frameworks, desk):
    return getattr(frameworks, request.param)


async def in_run(work, run_id="run", **options):
    async with handrail.AsyncRun("desk", user_id=OWNER, run_id=run_id, **options):
        return await work()


def told(agent):
    return [json.loads(text) for text in agent.told]


async def test_two_calls_are_two_whatever_their_ids_and_an_exact_copy_runs_once(scripted):
    for number, call_id in enumerate(["call_0", "", "é" * 150, "a\nb"]):
        agent = scripted(*[[(call_id, "ring", "{}")]] * 3, streamed=number < 1)
        assert await in_run(agent.start, f"run-{number}")
        assert effects() == ["ring 1"] * 3
        assert [result.get("repeat") for result in told(agent)] == [None] * 3

    twice = ("call_0", "ring", '{"times": 2}')
    agent = scripted([RING, twice, RING, ("", "ring", "{}"), ("", "ring", "{}")])
    assert await in_run(agent.start, "one turn")
    assert effects() == ["ring 1"] * 3 + ["ring 2"]
    assert [result["data"] for result in told(agent)] == [1, 2, 1, 1]


async def test_a_paused_turn_is_one_call_however_often_it_is_resumed(scripted, desk):
    agent = scripted(*[[("call_0", "pay", "")]] * 2)
    assert not await in_run(agent.start, pause_after=0)
    await desk.decide()
    assert not await in_run(agent.resume, pause_after=0)
    await desk.decide()
    for _ in range(2):
        assert await in_run(agent.resume, pause_after=0)

    assert effects() == ["pay 5"] * 2
    assert [(result["data"], result.get("repeat")) for result in told(agent)] == [(5, None)] * 2


async def test_with_no_history_a_repeat_says_so_and_the_turn_can_be_named(scripted):
    async def result_of(call, **options):
        agent = scripted([call])
        await in_run(agent.start, **options)
        return told(agent)[0].get("repeat", False), effects()

    other = ("call_0", "ring", '{"times": 2}')
    assert await result_of(RING) == (False, ["ring 1"])
    async with ToolsClient() as tools:
        [stored] = (await tools.operations()).items
    # A paused run finds its calls by this id, so no release may derive another.
    assert stored.tool_call_id == "8d573aa5-9ca6-69ab-d16c-5c7f49fbfe7e"
    assert await result_of(RING) == (True, [])
    assert await result_of(other) == (False, ["ring 2"])
    assert await result_of(other, pause_after=0) == (True, [])
    assert await result_of(RING, turn=2) == (False, ["ring 1"])
    assert await result_of(RING, turn=2) == (True, [])


async def test_bad_arguments_or_a_made_up_tool_get_an_error_and_the_agent_goes_on(scripted):
    bad = {
        '{"times": 1': "Send the whole JSON object again",
        "[1]": "must be a JSON object",
        '"1"': "must be a JSON object",
        '{"times": "often"}': "times",
        '{"times": NaN}': "times: JSON may not hold NaN",
        '{"times": 1e999}': "times: JSON may not hold Infinity",
        json.dumps({"tune": "la" * 2**21}): "bytes",
    }
    turn = [(f"bad-{n}", "ring", text) for n, text in enumerate(bad)]
    empty = [(f"empty-{n}", "ring", text) for n, text in enumerate(["", " ", "null"])]
    for pause_after in (None, 0):
        agent = scripted([("alone", "ring", "{")], turn, empty)
        assert await in_run(agent.start, f"bad {pause_after}", pause_after=pause_after)
        assert effects() == ["ring 1"] * 3
        errors = [result["message"] for result in told(agent) if result["type"] == "error"]
        assert len(errors) == 1 + len(bad)
        for cause in bad.values():
            assert any(cause in error for error in errors), cause

    agent = scripted([("1", "rnig", "{}"), ("2", "r" * 300, "{}"), ("3", "", "{}")], [RING])
    assert await in_run(agent.start)
    assert "rnig" in agent.told[0]
    assert effects() == ["ring 1"]


async def test_an_image_and_an_unknown_outcome_reach_the_model_as_such(scripted, frameworks):
    agent = scripted([("1", "photograph", "{}")])
    await in_run(agent.start)
    [[text, image]] = agent.told
    if scripted is frameworks.LangChain:
        assert image == {"type": "image", "base64": PIXEL, "mime_type": "image/png"}
    elif scripted is frameworks.OpenAIAgents:
        assert image == {"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}"}
    else:
        assert (image.base64, image.media_type) == (PIXEL, "image/png")
    assert "Taken" in str(text)
    assert PIXEL not in str(text)

    agent = scripted([("1", "wire", "{}")])
    assert await in_run(agent.start, "unknown")
    [result] = told(agent)
    assert (result["type"], effects()) == ("outcome_unknown", ["wire"])
    assert "Do not retry" in result["message"]


@pytest.mark.parametrize("framework", ENDINGS)
async def test_no_call_runs_or_waits_unless_its_reply_ended_whole(desk, frameworks, framework):
    scripted, (whole, others) = getattr(frameworks, framework), ENDINGS[framework]
    cut = [("call_0", "ring", '{"times": 3}'), ("", "pay", ""), ("2", "ring", '{"times": 3')]
    ways = list(product([False, True], [None, 0]))
    cases = [*((others[0], way) for way in ways), *zip(others[1:], cycle(ways), strict=False)]
    for number, (ending, (streamed, pause_after)) in enumerate(cases):
        agent = scripted(cut, [RING], streamed=streamed, ending=ending)
        assert await in_run(agent.start, f"cut-{number}", pause_after=pause_after)
        refused = ["cut off or discarded" in result["message"] for result in told(agent)]
        assert (refused, effects()) == ([True, True, True, False], ["ring 1"]), ending
    assert await desk.pending() == []

    for number, (ending, (streamed, _)) in enumerate(
        zip(whole, cycle(reversed(ways)), strict=False)
    ):
        await in_run(scripted([RING], streamed=streamed, ending=ending).start, f"whole-{number}")
        assert effects() == ["ring 1"], ending


async def test_langchain_still_answers_its_own_structured_output(desk, frameworks):
    from langchain.agents.structured_output import ToolStrategy

    @dataclass
    class Answer:
        rang: bool

    agent = frameworks.LangChain([RING], [RING, ("call_0", "Answer", '{"rang": true}')])
    graph = agent.graph(response_format=ToolStrategy(Answer))
    result = await in_run(lambda: graph.ainvoke({"messages": ["Go"]}))
    assert (result["structured_response"], effects()) == (Answer(True), ["ring 1"] * 2)


async def test_a_saved_call_that_was_altered_does_not_run_beside_its_original(desk, frameworks):
    agent = frameworks.PydanticAI([("1", "pay", "{}")])
    await in_run(agent.start, pause_after=0)
    agent.saved[1].calls[0].args = {"amount": 6}
    await in_run(agent.resume)
    assert told(agent)[0]["error"] == "call_changed"
    assert (await desk.waiting()).payload == {"amount": 5}


async def test_the_agents_sdk_without_our_model_or_hooks(desk, frameworks, caplog):
    agent = frameworks.OpenAIAgents([("1", "ring", "{"), ("2", "ring", "")])
    agent.wrap = agent.hooks = None
    assert await in_run(agent.start)
    assert [result["type"] for result in told(agent)] == ["error", "result"]

    agent = frameworks.OpenAIAgentsOverChat([RING], ending={"finish_reason": "length"})
    agent.wrap = agent.hooks = None
    assert await in_run(agent.start, "cut")
    assert "cut off or discarded (length)" in told(agent)[0]["message"]

    agent = frameworks.OpenAIAgents([RING], [RING])
    agent.wrap = None
    with pytest.raises(Exception, match="Max turns"):
        await in_run(agent.start, "unwrapped")
    assert "Wrap the model in HandrailModel" in caplog.text


async def test_runs_in_generators_that_are_streamed_from_a_thread_pool(desk, frameworks):
    def pieces(user):
        graph = frameworks.LangChain([RING], [RING]).graph()
        with handrail.Run("desk", user_id=user, run_id="run") as run:
            yield "opened"
            with run.step("stream"):
                for update in run.iterate(graph.stream({"messages": ["Go"]})):
                    yield from update

    async def streamed(user):
        return [piece async for piece in iterate_in_threadpool(pieces(user))]

    steps = ["opened", "model", "tools", "model", "tools", "model"]
    assert await asyncio.gather(streamed(OWNER), streamed("other")) == [steps] * 2
    async with ToolsClient() as tools:
        callers = [stored.user_id for stored in (await tools.operations()).items]
    assert sorted(callers) == ["other", "other", OWNER, OWNER]
    await desk.events("run")
