"""Which agent a review or a call belongs to, and all that follows from it."""

import io

import pytest

from handrail_review.audit.keys import PublicKey, SigningKey, new_key
from handrail_review.audit.verify import verify
from tests.harness import eventually
from tests.keys_and_stops.company import SERVICE

POLICIES = """
[[policy]]
name = "not-the-intern"
nodes = ["send", "mail"]
when = 'agent == "intern"'
action = "deny"

[[policy]]
name = "nameless"
nodes = ["send", "mail"]
when = 'agent == ""'

[[policy]]
name = "others"
nodes = ["send", "mail"]
action = "allow"
"""
AUDIT = "/api/review/audit"


@pytest.fixture
async def agents(company):
    """The keys of `support` and of `billing`."""
    await company.start_both(mcp_wait="1ms")
    return await company.key("support"), await company.key("billing")


async def test_the_agent_is_the_keys_or_the_one_that_a_service_names(company, agents):
    support, _ = agents
    for who, fields, agent in (
        (support, {}, "support"),
        (support, {"agent": "support", "graph_id": "chat"}, "support"),
        (SERVICE, {"agent": "named"}, "named"),
        (SERVICE, {}, "shop"),
        (SERVICE, {"graph_id": "chat"}, None),
    ):
        assert (await company.ask(who, **fields))["review"]["agent"] == agent
    await company.ask(support, agent="billing", expect=403)

    for amount, call in enumerate((company.call, company.mcp)):
        for who, fields, agent in (
            (support, {}, "support"),
            (SERVICE, {"agent": "named"}, "named"),
            (SERVICE, {}, None),
            (company.alice_acting, {}, None),
        ):
            id = (await call(who, "refund", {"amount": amount}, **fields))["operation_id"]
            review = await company.review(id)
            assert (await company.operation(id))["agent"] == review["agent"] == agent
            assert review["graph_id"] == "chat"
        for who in (support, company.alice_acting):
            await call(who, "echo", agent="billing", expect=403)


async def test_only_the_service_key_may_repeat_another_agents_id(company, agents):
    support, billing = agents
    await company.ask(support, "asked")
    await company.approve("asked")
    assert (await company.ask(billing, "asked", 409, claim="theirs"))["code"] == "request_changed"
    repeated = await company.ask(SERVICE, "asked", agent="billing", claim="ours")
    assert (repeated["review"]["agent"], repeated["first_use"]) == ("support", True)

    for name, arguments in (("send", {}), ("refund", {"amount": 1})):
        await company.call(support, name, arguments, name)
        assert (await company.call(billing, name, arguments, name, 409))["code"] == "call_changed"
        await company.call(SERVICE, name, arguments, name, agent="billing")
    assert await company.listed(SERVICE, "/api/tools/operations", "agent") == ["support"] * 2
    await company.call(company.alice_acting, "send", id="nameless")
    await company.call(support, "send", id="nameless", expect=409)
    assert len(company.effects("send")) == 2


async def test_a_key_cannot_request_claim_or_report_a_tools_review(company, agents):
    support, _ = agents
    await company.new_key(queues=["tool-runner"], expect=403)
    refund = await company.refund(support)
    payload = (await company.review(refund, support))["payload"]
    alike = {"node_id": "refund", "graph_id": "chat", "input_data": payload}
    await company.ask(support, expect=403, resume_queue="tool-runner", **alike)
    await company.shut("tools")
    await company.approve(refund)
    await company.ask(support, refund, 403, claim="mine", **alike)
    done = {"status": "succeeded"}
    await company.send(support, "POST", f"/api/review/items/{refund}/outcome", done, 403)
    await company.start("tools")
    assert await company.ending(refund) == "succeeded"

    # A tool's name alone does not make a review a tool's.
    await company.ask(support, "own", **alike)
    await company.approve("own")
    assert (await company.ask(support, "own", claim="mine", **alike))["first_use"]
    await company.send(support, "POST", "/api/review/items/own/outcome", done)


async def test_over_mcp_an_agent_joins_only_its_own_calls(company, agents):
    for amount, meta in enumerate(({}, {"idempotencyKey": "k"}, {"session_id": "s"})):
        calls = [
            (await company.mcp(who, "refund", {"amount": amount}, **meta))["operation_id"]
            for who in (*agents, company.alice_acting) * 2
        ]
        assert calls[:3] == calls[3:]
        assert len(set(calls)) == 3


async def test_cancelling_a_run_spares_other_agents_reviews_in_it(company):
    await company.start("review")
    support, billing = await company.key("support"), await company.key("billing")
    await company.ask(support, "ours")
    await company.ask(billing, "theirs")
    path = "/api/review/execution/run/cancel"
    answer = await company.send(support, "POST", path, {"user_id": "alice"})
    assert [each["node_exec_id"] for each in answer["reviews"]] == ["ours"]
    assert (await company.review("theirs"))["status"] == "WAITING"
    await company.send(await company.key(users=["bob"]), "POST", path, {"user_id": "alice"}, 403)


async def test_a_grant_covers_one_agent(company, agents):
    support, billing = agents
    await company.approve(await company.refund(support), grant={"max_uses": 9, "expires_in": 600})
    await company.ask(support, "first")
    await company.approve("first", auto_approve_future=True)

    assert (await company.call(support, "refund", {"amount": 2}))["data"] == {"refunded": 2}
    assert (await company.ask(support))["review"]["resolution"] == "grant"
    for who in (billing, SERVICE):
        assert (await company.call(who, "refund", {"amount": 3}))["status"] == "awaiting_review"
        assert (await company.ask(who))["decision"] is None
    for agent, found in (("support", ["support"] * 2), ("billing", [])):
        grants = await company.listed(company.alice, "/api/review/grants", "agent", agent=agent)
        assert grants == found


async def test_a_policy_tells_agents_apart_in_their_tool_calls(company):
    await company.start_both(POLICIES, mcp_wait="1ms")
    intern, support = await company.key("intern"), await company.key("support")
    for call in (company.call, company.mcp):
        assert (await call(intern, "send"))["type"] == "rejected"
        assert (await call(SERVICE, "send", {"text": 1}, agent="intern"))["type"] == "rejected"
        assert (await call(company.alice_acting, "send"))["status"] == "awaiting_review"
    assert company.effects("send") == []
    assert (await company.call(support, "send"))["success"]
    assert (await company.ask(intern, graph_id="support"))["review"]["policy"] == "not-the-intern"


async def test_lists_filter_by_agent(company, agents):
    support, billing = agents
    ours, theirs = await company.refund(support), await company.refund(billing)
    await company.refund(company.alice_acting)
    lists = {"/api/review/items": "node_exec_id", "/api/tools/operations": "operation_id"}
    for path, field in lists.items():
        for who in (SERVICE, company.admin, company.alice_acting, billing):
            assert await company.listed(who, path, field, agent="billing") == [theirs]
        assert await company.listed(support, path, field) == [ours]
        assert await company.listed(support, path, field, agent="billing") == []
    audited = await company.listed(company.admin, AUDIT, "node_exec_id", agent="billing")
    assert audited == ["", theirs], "The making of its key, and its request"


async def test_keys_and_stops_are_in_the_chain(company):
    seed = new_key()
    await company.start("review", audit_key=seed)
    key = await company.new_key(nodes=["mail"])
    await company.ask(key["key"], "asked")
    stop = await company.stop(company.alice, user_id="alice", agent="support")
    for _ in range(2):
        await company.lift(stop)
        await company.revoke(key)

    records = (await company.get(company.admin, AUDIT))["items"]
    assert [(each["event"], each["actor"]) for each in records] == [
        ("key_created", "user:root"),
        ("requested", "service"),
        ("stop_created", "user:alice"),
        ("cancelled", "user:alice"),
        ("stop_lifted", "user:root"),
        ("key_revoked", "user:root"),
    ]
    assert {each["agent"] for each in records} == {"support"}
    assert records[0]["details"].items() >= {"key_id": key["id"], "nodes": ["mail"]}.items()
    assert records[2]["details"].items() >= {"stop_id": stop["id"], "reason": "It loops"}.items()

    export = await company.respond(company.admin, "GET", f"{AUDIT}/export")
    verified = verify(io.BytesIO(export.content), [PublicKey(SigningKey(seed).public)])
    assert verified.records == len(records)


async def test_a_review_and_its_pause_are_hidden_from_a_key_without_its_connection(company):
    await company.start("review")
    terms = {"agent": "support", "resume_queue": "tool-runner", "connection": {"name": "mail"}}
    await company.ask(SERVICE, input_data="Private", **terms)

    async def steps_for(key):
        answer = await company.get(key, "/api/runs/run", expect=None)
        return answer.is_success and answer.json()["steps"]

    scoped, bare = await company.key(connections=["mail"]), await company.key()
    await eventually(lambda: steps_for(scoped))
    assert await steps_for(bare) == []
    for key, count in ((scoped, 1), (bare, 0)):
        assert len(await company.listed(key, "/api/review/items", "payload")) == count
        assert (await company.get(key, "/api/review/stats"))["total"]["count"] == count
        export = await company.get(key, "/api/review/export.csv", expect=None)
        assert export.text.count("Private") == count
