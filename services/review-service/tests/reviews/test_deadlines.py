"""Deadlines and escalation."""

import asyncio

from review_bench import NOW, Bench
from review_desk import audited, resumes
from tests.harness import eventually

POLICY = """
[[policy]]
name = "timed"
nodes = ["send"]
reviewers = ["user:sam"]
quorum = 2
expires_in = "4h"
escalate_after = "1h"
escalate_to = ["group:directors"]
"""


async def pass_time(sql, hours):
    shifted = (
        f"{c} = {c} - {hours} * interval '1h'" for c in ("expires_at", "escalate_at", "due_at")
    )
    await sql.execute(f"UPDATE reviews SET {', '.join(shifted)}")


def test_a_request_can_only_shorten_the_deadline():
    asked = [{}, {"expires_in": 600}, {"expires_in": 1e6}, {"expires_in": 1e6, "node_id": "x"}]
    deadlines = [Bench(POLICY).request(**fields).expires_at for fields in asked]
    assert [(at - NOW).total_seconds() for at in deadlines] == [14400, 600, 14400, 1e6]


async def test_a_deadline_rejects_once_and_wakes_the_requester(open_desk, sql, amqp_url):
    desks = [await open_desk(), await open_desk()]
    waits = (
        desks[n % 2].request(f"r{n}", wait=60, expires_in=0.5, resume_queue="agents")
        for n in range(6)
    )
    for answer in await asyncio.wait_for(asyncio.gather(*waits), 30):
        assert answer["review"]["resolution"] == "expired"
        assert answer["decision"]["message"] == "Execution rejected: the review expired"
        assert await audited(sql, answer["review"]["node_exec_id"]) == ["requested", "expired"]
    assert {each["status"] for each in await resumes(amqp_url, 6)} == {"REJECTED"}
    assert "expired" in (await desks[0].vote("alice", expect=400))["detail"]


async def test_escalation_adds_reviewers_and_keeps_the_quorum(open_desk, sql):
    desk, _ = await open_desk(POLICY), await open_desk(POLICY)
    digest = (await desk.request())["review"]["digest"]
    await desk.vote("dee", digest=digest, expect=404)
    await pass_time(sql, 1)
    assert await eventually(lambda: desk.pending("dee")) == ["r1"]
    assert (await desk.vote("dee", digest=digest))["status"] == "WAITING"
    assert (await desk.vote("sam", digest=digest))["status"] == "APPROVED"
    assert await audited(sql, "r1") == ["requested", "escalated", "voted", "voted", "decided"]


async def test_what_fell_due_during_downtime_fires_at_the_next_start(open_desk, serve, sql):
    desk = await open_desk(POLICY)
    await desk.request("escalates")
    await desk.request("expires", expires_in=5400)
    await serve.stop(desk.url)
    await pass_time(sql, 2)
    await open_desk(POLICY)
    await eventually(lambda: sql.fetchval("SELECT count(*) = 4 FROM audit_records"))
    assert await audited(sql, "escalates") == ["requested", "escalated"]
    assert await audited(sql, "expires") == ["requested", "expired"]


async def test_a_vote_that_races_the_deadline_has_one_outcome(desk, sql):
    async def race(review_id, seconds):
        await desk.request(review_id, expires_in=seconds)
        response = await desk.vote("alice", review_id, expect=None)
        review = await desk.review(review_id)
        trail = await audited(sql, review_id)
        if response.is_success:
            assert (review["status"], trail) == ("APPROVED", ["requested", "voted", "decided"])
            assert review["reviewed_at"] < review["expires_at"]
        else:
            assert (review["resolution"], trail) == ("expired", ["requested", "expired"])
        return response.is_success

    # Home in on the lifetime at which the vote and the deadline arrive together.
    seconds = 0.01
    for number in range(20):
        seconds *= 0.7 if await race(f"r{number}", seconds) else 1.5


async def test_a_vote_that_is_read_in_time_but_written_late_does_not_count(desk, sql):
    await desk.request(expires_in=2)
    async with sql.transaction():
        await sql.execute("LOCK reviews IN SHARE MODE")
        vote = asyncio.create_task(desk.vote("alice", expect=400))
        await eventually(lambda: sql.fetchval("SELECT expires_at < clock_timestamp() FROM reviews"))
    assert "expired" in (await vote)["detail"]
    assert await audited(sql, "r1") == ["requested", "expired"]
