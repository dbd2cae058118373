"""What a stop does to reviews and calls, on every replica."""

import asyncio

import pytest

from handrail.errors import ApiError
from handrail_review.agents.stops import check_room
from handrail_review.reviews.commands import withdrawals
from handrail_service.identity.callers import Caller, Kind
from tests.harness import eventually
from tests.keys_and_stops.company import SERVICE, fresh

REASON = 'It loops: "é" \x00 <b>'


@pytest.fixture
async def other(company):
    """The second replica of each service."""
    await company.start_both(mcp_wait="1ms")
    return await company.second_replicas(mcp_wait="1ms")


async def test_a_stop_covers_what_matches_all_its_fields_exactly(company, other):
    work = {"agent": "support", "node_id": "echo", "user_id": "alice", "graph_exec_id": "run"}
    # Each stop covers a variant of the work, so that all of them can be in force together.
    stops = [{name: f"{value}-*"} for name, value in work.items()]
    stops.append({name: f"{value}-2" for name, value in work.items()})
    for fields in stops:
        await company.stop(**fields)
    spared = [work, *({name: f"{value}-x"} for name, value in work.items())]
    spared += [stops[-1] | {name: value} for name, value in work.items()]
    await company.let_the_promise_fall_due()

    for replica in (company, other):
        for fields in (*stops, *spared):
            asked, is_covered = work | fields, fields in stops
            await replica.ask(SERVICE, expect=409 if is_covered else 200, **asked)
            name, asked["session_id"] = asked.pop("node_id"), asked.pop("graph_exec_id")
            assert ("stopped" in await replica.call(SERVICE, name, **asked)) == is_covered, fields


async def test_a_stop_and_its_lifting(company):
    await company.start_both(max_long_running_tools=1)
    key = await company.key("support")
    for kind, covered in {
        "agent": [{"agent": "support"}],
        "nodes": [{"node_id": node} for node in ("echo", "mail", "refund", "send", "export")],
        "user": [{"user_id": "alice"}],
        "run": [{"graph_exec_id": "run"}],
        "all": [{"all": True}],
    }.items():
        print(f"A stop of the kind: {kind}")
        await stop_and_lift(company, key, kind, covered)
        company.start_afresh()


async def stop_and_lift(company, key, kind, covered):
    waiting, unclaimed, claimed, new = (f"{kind}-{number}" for number in range(4))
    earlier = len(await company.listed(key, "/api/tools/operations", "status"))
    for id in (waiting, unclaimed, claimed):
        await company.ask(key, id)
    for id in (unclaimed, claimed):
        await company.approve(id)
    await company.ask(key, claimed, claim="first")
    await company.call(key, "send", id=kind)
    running = (await company.call(key, "export"))["operation_id"]
    await eventually(lambda: company.effects("export"))
    queued = (await company.call(key, "export"))["operation_id"]
    awaiting = await company.refund(key)
    held = asyncio.create_task(company.ask(key, waiting, wait=60))
    await company.until_held()

    stops = [await company.stop(reason=REASON, **fields) for fields in covered]
    answer = await asyncio.wait_for(held, 10)
    assert (answer["review"]["resolution"], answer["decision"]["message"]) == ("cancelled", REASON)
    for id, fields in ((new, {}), (unclaimed, {}), (unclaimed, {"claim": "early"})):
        refusal = await company.ask(key, id, 409, **fields)
        assert (refusal["code"], REASON in refusal["detail"]) == ("stopped", True)
    await company.review(new, expect=404)
    assert [await company.ending(id) for id in (queued, awaiting)] == ["cancelled"] * 2
    await company.until_stopped(who=key, name="export", arguments={"unknown": 1})
    for name in ("echo", "send", "refund"):
        for said in (await company.call(key, name), await company.mcp(key, name, session_id="run")):
            assert (said["type"], said["stopped"], said["reason"]) == ("rejected", True, REASON)
    assert len(await company.listed(key, "/api/tools/operations", "status")) == earlier + 4

    # What had begun goes on.
    assert (await company.ask(key, claimed, claim="first"))["first_use"]
    await company.send(key, "POST", f"/api/review/items/{claimed}/outcome", {"status": "succeeded"})
    step = {"event_type": "node_execution_update", "node_id": "mail", "node_exec_id": "step"}
    step |= {"user_id": "alice", "graph_id": "shop", "graph_exec_id": "run", "status": "RUNNING"}
    await company.send(key, "POST", "/api/events", step, 202)
    assert (await company.call(key, "send", id=kind))["success"]
    company.release()
    result = await company.call(key, "get_operation", {"operation_id": running, "wait": 45})
    assert result["data"] == "exported"

    for stop in reversed(stops):  # So that the runner has heard of all, once `echo` runs.
        await company.lift(stop)
    assert (await company.ask(key, new))["decision"] is None
    assert (await company.ask(key, unclaimed, claim="late"))["first_use"]
    assert not (await company.ask(key, waiting))["decision"]["should_proceed"]
    await company.until_stopped(False, key)
    assert [await company.ending(id) for id in (queued, awaiting)] == ["cancelled"] * 2
    assert (await company.review(awaiting))["resolution"] == "cancelled"
    assert [len(company.effects(name)) for name in ("export", "send", "refund")] == [1, 1, 0]


async def test_within_two_seconds_all_that_waits_has_ended_everywhere(company, other, monkeypatch):
    monkeypatch.setattr(withdrawals, "WITHDRAWN_AT_ONCE", 2)
    ids = [fresh() for _ in range(15)]
    await asyncio.gather(*(other.ask(SERVICE, id) for id in ids))
    await other.refund(SERVICE, agent="shop")
    await other.ask(SERVICE, "spared", agent="billing")
    await company.stop(agent="shop")
    await company.let_the_promise_fall_due()
    # A list shows what is stored, whereas reading one review would withdraw it.
    assert await other.listed(company.alice, "/api/review/pending", "node_exec_id") == ["spared"]
    assert await other.listed(SERVICE, "/api/tools/operations", "status") == ["cancelled"]


async def test_a_call_that_stands_in_line_does_not_run(company):
    await company.start_both(max_running_tools=1, tool_turn_timeout=60)
    running = asyncio.create_task(company.call(SERVICE, "slow_read", agent="billing"))
    await eventually(lambda: company.effects("slow_read"))
    in_line = asyncio.gather(*(company.call(SERVICE, n, agent="shop") for n in ("echo", "send")))
    await eventually(lambda: company.listed(SERVICE, "/api/tools/operations", "status"))
    await company.stop(agent="shop")
    await company.until_stopped(name="missing", agent="shop")
    company.release()
    assert [said["type"] for said in await in_line] == ["rejected", "cancelled"]
    assert (await running)["success"]
    assert (await company.call(SERVICE, "echo"))["success"]


async def test_an_mcp_retry_still_gets_the_result_of_a_call_that_ran(company):
    await company.start_both(mcp_wait="1ms")
    key = await company.key()
    call = (key, "refund", {"amount": 1})
    await company.approve(id := (await company.mcp(*call, idempotencyKey="k"))["operation_id"])
    await company.ending(id)
    await company.stop(all=True)
    await company.until_stopped()
    for meta in ({}, {"idempotencyKey": "k"}):
        assert (await company.mcp(*call, **meta)).get("data") == {"refunded": 1}
    once_answered = await company.mcp(*call)
    assert (once_answered["stopped"], once_answered["repeat_of"]) == (True, id)
    assert (await company.mcp(*call, idempotencyKey="new"))["stopped"]


async def test_a_stop_outranks_a_grant_and_spends_none_of_it(company):
    await company.start("review")
    await company.ask(SERVICE, "first")
    await company.approve("first", grant={"max_uses": 1, "expires_in": 600})
    stop = await company.stop(agent="shop")
    await company.ask(SERVICE, expect=409)
    await company.lift(stop)
    assert (await company.ask(SERVICE))["review"]["resolution"] == "grant"


async def test_what_a_stop_must_say_and_what_others_learn_of_it(company, monkeypatch):
    await company.start("review")
    wrong = [{}, {"all": False}, {"all": "yes"}, {"all": True, "agent": "a"}, {"agent": ""}]
    for fields in (*wrong, {"all": True, "reason": " "}, {"all": True, "tool": "refund"}):
        await company.stop(expect=422, **fields)
    await company.stop(company.alice, 403, all=True)

    first, second = await company.stop(all=True), await company.stop(all=True)
    assert await company.listed(company.admin, "/api/stops", "created_by") == ["root"] * 2
    for who in (company.alice, await company.key()):
        assert await company.listed(who, "/api/stops", "created_by") == [None] * 2
    assert await company.lift(first) == await company.lift(first)
    assert await company.listed(company.admin, "/api/stops", "id") == [second["id"]]
    await company.ask(SERVICE, expect=409)

    monkeypatch.setattr("handrail_review.agents.stops.MAX_STOPS_OF_A_USER", 2)
    for _ in range(2):
        await company.stop(company.alice, user_id="alice")
    assert (await company.stop(company.alice, 409, user_id="alice"))["code"] == "too_many_stops"
    await company.stop(user_id="alice")


def test_users_stops_cannot_use_up_the_admins_share():
    user, admin = Caller(Kind.MEMBER, "alice"), Caller(Kind.ADMIN, "root")
    check_room(user, theirs=99, everyones=9_999)
    check_room(admin, theirs=100, everyones=10_999)
    for full in ((user, 100, 100), (user, 0, 10_000), (admin, 0, 11_000)):
        with pytest.raises(ApiError, match="lift one first"):
            check_room(*full)
