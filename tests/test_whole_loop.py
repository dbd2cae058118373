"""An agent pauses, a browser sees it, a person decides, the agent goes on: as real processes."""

import asyncio
import json

import httpx2
import pytest
from websockets.asyncio.client import connect

from handrail import broker as amqp
from handrail.events import EventPublisher
from handrail.models import GraphExecutionEvent, ResumeMessage
from handrail.review import HITLReviewHelper

RUN = {"user_id": "alice", "graph_id": "refund-desk", "graph_exec_id": "run-1"}
NODE = RUN | {"node_id": "refund", "node_exec_id": "refund-1"}
ASKED = {"order": 9007199254740993, "amount": 100}
EDITED = ASKED | {"amount": 40}


def run_event(status, **fields):
    return GraphExecutionEvent(
        id="run-1", user_id="alice", graph_id="refund-desk", status=status, **fields
    )


async def review_step():
    return await HITLReviewHelper.handle_review_decision(
        ASKED, **NODE, graph_version=1, block_name="Refund", editable=True, resume_queue="desk"
    )


async def execute_until_paused():
    async with EventPublisher() as events:
        await events.publish(run_event("RUNNING"))
    await HITLReviewHelper.update_node_execution_status(**NODE, status="RUNNING")
    assert await review_step() is None


async def resume_from_queue(amqp_url):
    """An executor that kept nothing in memory: all that it knows comes from the queue."""
    async with await amqp.connect([amqp_url]) as connection:
        queue = await amqp.open_resume_queue(connection, "desk", prefetch=1)
        async with queue.iterator() as messages, (message := await anext(messages)).process():
            resume = ResumeMessage.model_validate_json(message.body)
            decision = await review_step()
            acts = decision.should_proceed and decision.first_use
            outputs = {"refunded": [decision.review_result.data] if acts else []}
            async with EventPublisher() as events:
                await events.publish(run_event("COMPLETED", outputs=outputs))
    return resume, decision


async def events_until(socket, status):
    seen = []
    async with asyncio.timeout(60):
        while not seen or seen[-1][1]["status"] != status:
            frame = json.loads(await socket.recv())
            if frame["method"] != "notification":
                seen.append((frame["method"], frame["data"]))
    return seen


@pytest.mark.parametrize(
    ("vote", "status", "message", "refunded"),
    [
        (
            {"approved": True, "reviewed_data": EDITED},
            "APPROVED",
            "Execution approved by reviewer",
            [EDITED],
        ),
        ({"approved": False, "message": "Refunded already"}, "REJECTED", "Refunded already", []),
    ],
    ids=["approved with an edit", "rejected"],
)
async def test_the_whole_loop(spawn, amqp_url, token, vote, status, message, refunded):
    gateway, review = await asyncio.gather(spawn("gateway"), spawn("review"))
    person = httpx2.AsyncClient(
        base_url=f"{review.url}/api/review", headers={"Authorization": f"Bearer {token()}"}
    )
    async with person, connect(f"{gateway.ws_url}?token={token()}") as socket:
        subscribe = {"method": "subscribe_graph_execution", "data": {"graph_exec_id": "run-1"}}
        await socket.send(json.dumps(subscribe))
        assert json.loads(await socket.recv())["channel"] == "alice|graph_exec#run-1"

        await execute_until_paused()
        seen = await events_until(socket, "REVIEW")
        assert [(method, event["status"]) for method, event in seen] == [
            ("graph_execution_event", "RUNNING"),
            ("node_execution_event", "RUNNING"),
            ("node_execution_event", "REVIEW"),
        ]
        assert seen[-1][1]["input_data"] == ASKED

        executor = asyncio.create_task(resume_from_queue(amqp_url))
        (waiting,) = (await person.get("/pending")).json()
        assert (waiting["payload"], waiting["instructions"]) == (ASKED, "Refund")
        action = {"reviews": [{"node_exec_id": waiting["node_exec_id"], **vote}]}
        (await person.post("/action", json=action)).raise_for_status()

        resume, decision = await asyncio.wait_for(executor, 60)
        assert (resume.node_exec_id, resume.status, resume.waiting) == ("refund-1", status, 0)
        assert decision.message == message
        ((_, finished),) = await events_until(socket, "COMPLETED")
        assert finished["outputs"] == {"refunded": refunded}

    assert (await review_step()).first_use is False
    for secret in (token(), token().rpartition(".")[0]):
        assert secret not in gateway.log() + review.log()
