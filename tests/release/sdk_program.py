"""A program written for the release's SDK, which runs on that SDK or on today's.

For each line of its input, it runs the function of that name in a new process, and prints as JSON
what that returns, and where the SDK is.
"""

import asyncio
import json
import multiprocessing
import os
import sys
from contextlib import suppress

import handrail
from handrail import AsyncRun, ResumeWorker
from handrail.errors import ApiError
from handrail.models import ActionItem
from handrail.review import HITLReviewHelper, ReviewClient
from handrail.subscriber import Subscriber
from handrail.tools import ToolsClient

OWNER, REVIEWER = os.environ["OWNERS_TOKEN"], os.environ["REVIEWERS_TOKEN"]


def answering(approved=True, **fields):
    async def answer(review):
        async with ReviewClient(token=REVIEWER) as reviews:
            (seen,) = await reviews.pending()
            ids = {"node_exec_id": review.node_exec_id, "digest": seen.digest}
            await reviews.decide(ActionItem(approved=approved, **ids, **fields))

    return answer


async def whole_loop():
    seen = {}
    edit = answering(reviewed_data={"amount": 40, "currency": "EUR"})
    async with AsyncRun("shop", user_id="alice", run_id="loop", on_wait=edit) as run:
        async with run.step("draft") as step:
            step.output = "drafted"
        async with await run.review("refund", {"amount": 100}, editable=True) as approved:
            seen["approved"] = approved
        seen["tool"] = (await run.call_tool("refund", {"amount": 90})).data
    try:
        async with AsyncRun("shop", user_id="alice", on_wait=answering(False)) as run:
            await run.review("refund", {"amount": 1})
    except handrail.Rejected as rejected:
        seen["rejected by"] = rejected.review.resolution
    return seen | await _watch("loop") | await _read_back()


async def _watch(run_id):
    async with Subscriber(OWNER) as subscriber:
        await subscriber.subscribe_run(run_id, since="start")
        steps = set()
        async for frame in subscriber:
            if frame.method == "node_execution_event":
                steps.add(frame.data["node_id"])
            elif frame.method == "graph_execution_event" and frame.data["status"] == "COMPLETED":
                break
    return {"steps": sorted(steps)}


async def _read_back():
    ids = {"graph_id": "shop", "graph_version": 1, "graph_exec_id": "r", "node_exec_id": "helper"}
    await HITLReviewHelper.handle_review_decision(1, "alice", node_id="mail", **ids)
    async with ReviewClient() as reviews, ToolsClient() as tools:
        await reviews.cancel_run("r", user_id="alice")
        seen = {
            "history": [review.resolution for review in (await reviews.history()).items],
            "operations": [call.status for call in (await tools.operations()).items],
            "tools": [tool["function"]["name"] for tool in await tools.list_tools()],
        }
        try:
            await reviews.get("unknown")
        except ApiError as error:
            seen["error"] = [error.status, error.code]
    return seen


async def _ticket(acted):
    async with AsyncRun("shop", user_id="alice", run_id="t", resume_queue="desk") as run:
        await run.call_tool("remember", {"text": "asked"}, key="note")
        with suppress(handrail.AlreadyDone):
            async with await run.review("refund", {"amount": 5}, key="first") as approved:
                acted.append(approved)


async def pause(agent=_ticket):
    acted = []
    try:
        await agent(acted)
    except handrail.Paused as paused:
        return paused.review_id
    return acted


async def refusal():
    try:
        return await pause()
    except ApiError as error:
        return [error.status, error.code]


async def _call(acted):
    async with AsyncRun("shop", user_id="alice", run_id="c", resume_queue="desk") as run:
        acted.append((await run.call_tool("refund", {"amount": 5})).data)


async def resume_call():
    return await resume(_call)


async def pause_on_call():
    return await pause(_call)


async def resume(agent=_ticket):
    acted, done = [], asyncio.Event()

    async def handle(message):
        await agent(acted)
        done.set()

    worker = asyncio.create_task(ResumeWorker("desk", handle).serve())
    await done.wait()
    worker.cancel()
    return acted


def step(name):
    answer = asyncio.run(asyncio.wait_for(globals()[name](), 60))
    print(json.dumps([answer, handrail.__file__]), flush=True)


for line in sys.stdin:
    process = multiprocessing.get_context("fork").Process(target=step, args=[line.strip()])
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(1)
