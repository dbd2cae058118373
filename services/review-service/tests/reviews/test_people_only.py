"""Requests that nothing but a person may approve, and those that were withdrawn first."""

from review_desk import BUDGET, audited, request_body, total

ALLOW_LIST = """
[[policy]]
name = "tiny"
nodes = ["refund"]
when = "data.amount < 1"
action = "allow"
"""


async def test_no_grant_or_allow_policy_approves_it_whatever_happens_later(desk, sql):
    causes = {"repeat": {"repeat_of": "first"}, "needed": {"needs_person": True}}
    await desk.refund("first", 50)
    await desk.vote("sam", "first", auto_approve_future=True)
    for cause, why in causes.items():
        for name, amount in (("granted", 50), ("allowed", 0.5)):
            review = await desk.refund(f"{cause} {name}", amount, require_policy=True, **why)
            assert (review["status"], review["policy"]) == ("WAITING", "other"), cause
            assert review["repeat_of"] == why.get("repeat_of")
        assert (await desk.refund(f"{cause} denied", 10**6, **why))["status"] == "REJECTED"
    await desk.refund("restored", 50, graph_exec_id="other")
    await sql.execute("UPDATE reviews SET may_have_run = true WHERE node_exec_id = 'restored'")
    waiting = await desk.pending("sam")

    await desk.reload(ALLOW_LIST.replace("< 1", "< 100"))
    await desk.apply()
    assert (await desk.pending("sam"), len(waiting)) == (waiting, 5)
    assert (await desk.refund("restored", 50, graph_exec_id="other"))["status"] == "WAITING"
    assert (await desk.vote("sam", "restored"))["may_have_run"]
    for cause, why in causes.items():
        assert (await desk.vote("sam", f"{cause} allowed"))["resolution"] == "reviewer"
        for _ in range(2):
            owners = await desk.refund(cause, 5, require_policy=True, **why)
            assert (owners["status"], owners["policy"]) == ("WAITING", None), cause
        await desk.vote("alice", cause, expect=400, auto_approve_future=True)
        beyond = await desk.vote("alice", cause, expect=400, reviewed_data={"amount": 9000})
        assert beyond["code"] == "edit_denied"
        assert (await desk.vote("alice", cause))["status"] == "APPROVED"


async def test_a_withdrawn_request_is_never_judged_or_counted(open_desk, sql):
    desk = await open_desk(BUDGET)
    for fields in ({"withdrawn": True}, {"require_policy": True}):
        review = await desk.refund("r1", 400, **fields)
        assert (review["resolution"], review["cancelled_by"]) == ("cancelled", "requester")
    assert await audited(sql, "r1") == ["requested", "cancelled"]
    await desk.refund("next", 1)
    assert await total(desk, "next") == 1

    await desk.call("root", "POST", f"{desk.url}/api/stops", {"all": True, "reason": "x"}, None)
    await desk.request("stopped", expect=409)
    stopped = await desk.request("stopped", withdrawn=True, require_policy=True)
    assert stopped["review"]["resolution"] == "cancelled"


async def test_only_the_service_key_says_so(desk):
    body = {"agent": "graph", "nodes": ["*"], "users": ["*"]}
    key = (await desk.call("root", "POST", f"{desk.url}/api/keys", body, None)).json()["key"]
    for name, value in (("repeat_of", "a"), ("needs_person", True), ("withdrawn", True)):
        body = request_body("r1", **{name: value})
        assert name in (await desk.call(key, "POST", "/request", body, 403))["detail"]


async def test_a_late_vote_is_told_who_withdrew_the_review(desk):
    for name in ("by agent", "by owner", "by stop"):
        await desk.refund(name, 50)
    await desk.call("service", "POST", "/items/by agent/cancel")
    await desk.call("alice", "POST", "/items/by owner/cancel")
    await desk.call("root", "POST", f"{desk.url}/api/stops", {"all": True, "reason": "x"}, None)
    await desk.call("service", "POST", "/items/by stop/cancel")
    for name, who in (("agent", "its requester"), ("owner", "its owner"), ("stop", "a stop")):
        refusal = await desk.vote("sam", f"by {name}", expect=400)
        assert refusal["detail"].endswith(f"by {who} (cancelled)")


async def test_a_run_can_withdraw_only_what_one_opening_made_or_waits_for(desk):
    for name, opening in (("found", "1"), ("awaited", "1"), ("made", "2"), ("found", "2")):
        await desk.request(name, opening=opening)
    body = {"user_id": "alice", "opening": "2", "node_exec_ids": ["awaited", "missing"]}
    await desk.call("service", "POST", "/execution/run/cancel", body)
    await desk.call("alice", "POST", "/execution/run/cancel", {"node_exec_ids": []})
    assert await desk.pending("alice") == ["found"]
