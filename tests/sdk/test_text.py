"""`step.write`, and the adapters' streaming. The fake's events are the ones that are sent."""

import asyncio
import threading
from itertools import accumulate

import pytest

import handrail
from handrail.errors import InvalidData
from handrail.runs.text import MAX_PIECE
from handrail.testing import Fake
from tests.harness import eventually
from tests.sdk.worlds import TOOLS


@pytest.fixture
def fake():
    with Fake(TOOLS) as fake:
        yield fake


def pieces(fake):
    return [(e["offset"], e["text"]) for e in fake.events if e["event_type"] == "text_delta"]


def last_texts(fake):
    return [e["output_data"]["text"] for e in fake.events if "text" in e.get("output_data", ())]


async def test_pieces_are_merged_counted_in_code_points_and_whole_at_the_end(fake):
    async with handrail.AsyncRun("chat", user_id="ann") as run:
        async with run.step("answer") as step:
            for piece in ("é", "😀", "", "\ud83d"):
                step.write(piece)
            assert await eventually(lambda: pieces(fake)) == [(0, "é😀")]
            step.write("\ude01\udc00")
            step.write("x" * MAX_PIECE)
            with pytest.raises(InvalidData, match="not NoneType"):
                step.write(None)
        with pytest.raises(handrail.HandrailError, match="inside its `with` block"):
            step.write("late")

    assert pieces(fake)[1:] == [(2, "😁\ufffd" + "x" * (MAX_PIECE - 2)), (MAX_PIECE + 2, "xx")]
    assert last_texts(fake) == [["é😀😁\ufffd" + "x" * MAX_PIECE]]
    kinds = [event["event_type"].partition("_")[0] for event in fake.events]
    assert kinds == ["graph", "node", "text", "text", "text", "node", "graph"]


def test_threads_lose_no_piece_and_a_step_that_fails_keeps_its_text(fake):
    def write(letter):
        for _ in range(2000):
            step.write(letter)

    with pytest.raises(KeyError), handrail.Run("chat", user_id="ann") as run, run.step("a") as step:
        threads = [threading.Thread(target=write, args=[letter]) for letter in "abc"]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        raise KeyError

    offsets, texts = zip(*pieces(fake), strict=True)
    assert [*offsets, 6000] == [0, *accumulate(map(len, texts))]
    assert last_texts(fake) == [["".join(texts)]]
    assert fake.events[-2]["status"] == "FAILED"


@pytest.mark.filterwarnings("ignore:`astream_events")
async def test_each_way_to_stream_in_a_framework_writes_the_text_once(fake):
    from tests.sdk import framework_chats as chats

    graph, typed = chats.LangChain(), chats.PydanticAI()
    typed._tools.stream = False
    hello = {"messages": ["Hello"]}

    def in_sync_code():
        with handrail.Run("chat", user_id="ann"):
            list(graph.agent.stream(hello, graph.config, stream_mode="messages"))

    await asyncio.to_thread(in_sync_code)
    async with handrail.AsyncRun("chat", user_id="ann") as run:
        await (await graph.agent.astream_events(hello, graph.config, version="v3")).output()
        async with typed.agent.run_stream("Hello") as result:
            await result.get_output()
        await chats.OpenAIAgents().say(run, "Hello")
    assert last_texts(fake) == [["Noted, thank you"]] * 4
    assert "".join(text for _, text in pieces(fake)) == "Noted, thank you" * 4


async def test_a_model_that_is_asked_again_starts_its_text_again(fake):
    from langchain.agents import create_agent
    from langchain.agents.middleware import ModelRetryMiddleware
    from langchain_core.language_models import GenericFakeChatModel

    from handrail.adapters.langchain import HandrailMiddleware

    class BreaksOffOnce(GenericFakeChatModel):
        async def _astream(self, *arguments, **options):
            is_first = not pieces(fake)
            async for chunk in super()._astream(*arguments, **options):
                yield chunk
                if is_first:
                    await eventually(lambda: pieces(fake))
                    raise ConnectionError

    model = BreaksOffOnce(messages=iter(["Well then", "Hello"]))
    middleware = [HandrailMiddleware([]), ModelRetryMiddleware(initial_delay=0)]
    async with handrail.AsyncRun("chat", user_id="ann"):
        agent = create_agent(model, middleware=middleware)
        async for _ in agent.astream({"messages": ["Hi"]}, stream_mode="messages"):
            pass
    assert pieces(fake) == [(0, "Well"), (0, "Hello")]
    assert last_texts(fake) == [["Hello"]]
