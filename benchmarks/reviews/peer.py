"""The same cycle in LangGraph: run to an interrupt, resume with a decision, read the result."""

import uuid
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, TypedDict

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from benchmarks.reviews.load import CALLERS, payload


class State(TypedDict, total=False):
    payload: dict[str, Any]
    approved: bool


async def _review(state: State) -> State:
    return {"approved": interrupt(state["payload"])}


async def _cycle(graph: Any) -> None:
    thread, data = {"configurable": {"thread_id": uuid.uuid4().hex}}, payload()
    paused = await graph.ainvoke({"payload": data}, thread)
    result = await graph.ainvoke(Command(resume=True), thread)
    if paused["__interrupt__"][0].value != data or result != {"payload": data, "approved": True}:
        raise RuntimeError(f"LangGraph answered {paused} and {result}")


async def callers(url: str, stack: AsyncExitStack) -> list[Callable[[], Awaitable[object]]]:
    """A saver and a connection for each caller, since a shared saver takes one lock for all."""
    builder = StateGraph(State).add_node("review", _review).add_edge(START, "review")
    savers = [
        await stack.enter_async_context(AsyncPostgresSaver.from_conn_string(url))
        for _ in range(CALLERS)
    ]
    await savers[0].setup()
    return [partial(_cycle, builder.compile(checkpointer=saver)) for saver in savers]
