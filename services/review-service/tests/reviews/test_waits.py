"""Held requests, the resume queue, and the events that a review publishes."""

import asyncio

from handrail.models import NotificationEvent, ResumeMessage
from review_desk import (
    REFUNDS,
    resumes,
)
from tests.harness import eventually
from tests.harness.queues import events_until

# Far less than the 60 s that these requests ask for, so a wait that is not woken fails.
SOON = 30


async def test_waits_are_woken_across_replicas_and_hold_no_connection(open_desk):
    one, other = await open_desk(database_pool_size=2), await open_desk()
    await one.request("r0")
    waits = [asyncio.create_task(one.request(f"r{n % 15}", wait=60)) for n in range(30)]
    await one.has_waiters(30)
    assert len(await one.pending("alice")) == 15

    await other.act("alice", *({"node_exec_id": f"r{n}", "approved": n < 5} for n in range(15)))
    answers = await asyncio.wait_for(asyncio.gather(*waits), SOON)
    assert [a["decision"]["should_proceed"] for a in answers] == [n % 15 < 5 for n in range(30)]

    assert (await asyncio.wait_for(one.request("r0", wait=60), SOON))["decision"]
    assert (await one.request("undecided", wait=0.05))["decision"] is None


async def test_a_wait_outlives_the_connection_that_listens(desk, sql):
    wait = asyncio.create_task(desk.request(wait=60))
    await desk.has_waiters(1)
    await sql.execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND (query LIKE 'LISTEN%' OR query = 'SELECT 1')"
    )
    await desk.vote("alice")
    assert (await asyncio.wait_for(wait, SOON))["decision"]["should_proceed"]


async def test_waits_are_bounded_and_end_when_the_caller_leaves_or_at_shutdown(open_desk, serve):
    desk = await open_desk(max_waiters=2)
    leaves, stays = (asyncio.create_task(desk.request(r, wait=60, claim="1")) for r in "ab")
    await desk.has_waiters(2)
    refusal = await desk.request("c", wait=60, expect=None)
    assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
    assert (await desk.review("c"))["status"] == "WAITING"

    leaves.cancel()
    await asyncio.wait_for(desk.has_waiters(1), SOON)
    await desk.vote("alice", "a")
    assert (await desk.request("a", claim="2"))["first_use"] is True

    await serve.stop(desk.url)
    assert (await asyncio.wait_for(stays, SOON))["decision"] is None


async def test_the_last_of_racing_decisions_says_that_nothing_waits(open_desk, amqp_url):
    desks = [await open_desk(REFUNDS), await open_desk(REFUNDS)]
    await desks[0].refund("at-once", 0.5, resume_queue="agents")
    await desks[0].request("bobs", user_id="bob", resume_queue="agents")
    for number in range(12):
        await desks[0].request(f"r{number}", resume_queue="agents", graph_version=3)
    await asyncio.gather(
        *(desks[n % 2].vote("alice", f"r{n}", approved=n != 0) for n in range(9)),
        desks[0].act("alice", *({"node_exec_id": r, "approved": True} for r in ("r9", "r10"))),
        desks[1].call("service", "POST", "/items/r11/cancel"),
    )
    messages = {each["node_exec_id"]: each for each in await resumes(amqp_url, 12)}
    assert sorted(each["waiting"] for each in messages.values()) == list(range(12))
    assert messages["r0"].keys() == ResumeMessage.model_fields.keys()
    assert messages["r0"] | {"waiting": 0} == {
        "user_id": "alice",
        "graph_id": "graph",
        "graph_version": 3,
        "graph_exec_id": "run",
        "node_exec_id": "r0",
        "status": "REJECTED",
        "waiting": 0,
    }


async def test_a_queue_name_is_refused_unless_a_decision_can_reach_it(desk, amqp_url):
    longest = "aZ9 _.:@#,/+-".ljust(200, "x")
    for name in ("", "büro", "a|b", "a\n", longest + "x"):
        (problem,) = (await desk.request(resume_queue=name, expect=422))["detail"]
        assert problem["loc"] == ["body", "resume_queue"]
    await desk.request(resume_queue=longest)
    await desk.vote("alice")
    (message,) = await resumes(amqp_url, 1, longest)
    assert message["status"] == "APPROVED"


async def test_the_owner_and_the_reviewers_hear_of_each_change(desk, amqp_url):
    digest = (await desk.refund("r1", 900))["digest"]
    pause = next(e for e in await events_until(amqp_url, lambda e: len(e) >= 4) if "status" in e)
    assert (pause["event_type"], pause["status"]) == ("node_execution_update", "REVIEW")
    assert (pause["node_exec_id"], pause["input_data"]) == ("r1", {"amount": 900})

    await desk.vote("fay", digest=digest)
    await desk.vote("finn", digest=digest)
    told = {}
    for event in await events_until(amqp_url, lambda events: len(events) >= 10):
        if payload := event.get("payload"):
            assert (payload["type"], payload["node_exec_id"]) == ("review", "r1")
            to = NotificationEvent.model_validate(event)
            told.setdefault(to.user_id or to.group, []).append(payload["event"])
    changes = ["requested", "voted", "decided"]
    assert told == {"alice": changes, "finance": changes, "cfo": changes}


async def test_a_decision_outlives_the_broker_and_the_service(
    spawn, open_desk, proxy, amqp_url, sql
):
    link = await proxy(amqp_url)
    service = await spawn("review", HANDRAIL_AMQP_URL=link.url)
    desk = await open_desk(running=service.url)
    link.refuse()
    link.cut()
    await desk.request(resume_queue="agents")
    await desk.vote("alice")
    await service.kill()

    link.restore()
    await service.start()
    (message,) = await resumes(amqp_url, 1)
    assert (message["node_exec_id"], message["status"], message["waiting"]) == ("r1", "APPROVED", 0)

    # The pause was over before it could be sent, so it never is.
    events = await events_until(amqp_url, lambda events: len(events) >= 2)
    assert [event.get("payload", {}).get("event") for event in events] == ["requested", "decided"]
    await eventually(lambda: sql.fetchval("SELECT count(*) = 0 FROM outbox"))
