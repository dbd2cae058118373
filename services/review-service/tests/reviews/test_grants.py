"""Standing approvals."""

import asyncio

from review_bench import Bench, refused
from review_desk import (
    REFUNDS,
    audit_trail,
    audited,
    ids,
)

UP_TO_20 = {"when": "data.amount <= 20", "max_uses": 3, "expires_in": 3600}


async def test_a_run_grant_covers_only_new_requests_of_its_node_and_run(desk, sql):
    await desk.request("a", editable=True)
    await desk.request("b")
    approved = await desk.vote("alice", "a", auto_approve_future=True, reviewed_data={"amount": 5})
    assert approved["payload"] == {"amount": 5}
    assert (await desk.request("b"))["decision"] is None
    await desk.vote("alice", "b", False, auto_approve_future=True)
    for _ in range(3):
        assert (await desk.request("b"))["decision"]["should_proceed"] is False

    later = await desk.request("c", {"amount": 77})
    assert later["review"]["resolution"] == "grant"
    assert later["decision"]["message"] == "Execution approved by grant"
    assert later["decision"]["review_result"]["data"] == {"amount": 77}
    assert await audited(sql, "c") == ["requested", "grant_used", "decided"]
    for field in ("node_id", "graph_exec_id", "user_id"):
        assert (await desk.request(field, **{field: "other"}))["decision"] is None

    (grant,) = await desk.get("alice", "/grants")
    assert (grant["graph_exec_id"], grant["uses"], grant["max_uses"]) == ("run", 1, None)
    assert await sql.fetchval("SELECT expires_at - created_at = interval '24h' FROM grants")
    await sql.execute("UPDATE grants SET expires_at = now()")
    assert (await desk.request("too-late"))["decision"] is None
    assert await desk.get("alice", "/grants") == []


async def test_a_grant_shows_its_giver_its_uses_and_what_else_covers_the_same(desk):
    sam, sue = desk.token("sam", ["support"], name="Sam Lee"), desk.token("sue", ["support"])
    for name in "ab":
        await desk.refund(name, 10)
    await desk.vote(sam, "a", grant=UP_TO_20)
    uses = [await desk.refund(name, 5) for name in ("use-1", "use-2")]
    await desk.vote(sue, "b", grant=UP_TO_20 | {"max_uses": 1})
    (sues,) = await desk.get(sue, "/grants")
    sams = f"/grants/{uses[0]['grant_id']}"

    listed = await desk.get(sue, "/items", grant_id=uses[0]["grant_id"])
    assert ids(listed["items"]) == ["use-2", "use-1"]
    shown = await desk.get(sue, sams)
    assert (shown["granted_by"], shown["granted_by_name"], shown["uses"]) == ("sam", "Sam Lee", 2)
    assert (shown["state"], shown["others_in_force"]) == ("in_force", 1)
    to_owner = await desk.get("alice", sams)
    assert (to_owner["granted_by"], to_owner["granted_by_name"]) == (None, None)
    await desk.get("dee", sams, expect=404)
    await desk.call(sue, "DELETE", sams, expect=404)

    revoked = await desk.call(sam, "DELETE", sams)
    assert (revoked["state"], revoked["others_in_force"]) == ("revoked", 1)
    await desk.reload(REFUNDS + 'expires_in = "1h"')
    assert (await desk.get(sue, f"/grants/{sues['id']}"))["state"] == "policy_changed"
    await desk.reload(REFUNDS)
    assert (await desk.refund("use-3", 5))["grant_id"] == sues["id"]
    spent = await desk.get(sue, f"/grants/{sues['id']}")
    assert (spent["state"], spent["others_in_force"]) == ("used_up", 0)


async def test_a_bounded_grant_passes_exactly_its_uses(desk, open_desk, sql):
    desks = [desk, await open_desk(REFUNDS)]
    await desk.refund("first", 10)
    await desk.vote("sam", "first", grant=UP_TO_20)
    outside = [
        await desk.refund("over", 21),
        await desk.refund("just-over", 20.01),
        await desk.refund("bobs", 5, user_id="bob"),
        await desk.refund("other-graph", 5, graph_id="other"),
    ]
    assert {review["status"] for review in outside} == {"WAITING"}

    racing = (
        desks[n % 2].refund(f"r{n // 2}", 20, graph_exec_id=f"run{n // 2}") for n in range(20)
    )
    reviews = await asyncio.gather(*racing)
    assert len({r["node_exec_id"] for r in reviews if r["resolution"] == "grant"}) == 3
    assert await sql.fetchval("SELECT uses FROM grants") == 3
    assert await desk.get("sam", "/grants") == []


async def test_a_grant_is_listed_and_revoked_by_those_whom_it_concerns(desk, sql):
    await desk.refund("first", 10)
    await desk.vote("sam", "first", grant={"when": '"\0" != ""', "max_uses": 9, "expires_in": 600})
    (grant,) = await desk.get("sam", "/grants")
    assert (grant["granted_by"], grant["user_id"], grant["when"]) == ("sam", "alice", '"\0" != ""')
    assert await desk.get("alice", "/grants") == [grant | {"granted_by": None}]
    assert await desk.get("root", "/grants", all=True) == [grant]
    assert await desk.get("bob", "/grants") == []
    await desk.get("bob", "/grants", all=True, expect=403)

    path = f"/grants/{grant['id']}"
    await desk.call("bob", "DELETE", path, expect=404)
    assert (await desk.refund("before", 10))["status"] == "APPROVED"
    revoked = await desk.call("alice", "DELETE", path)
    assert (await desk.call("sam", "DELETE", path))["revoked_at"] == revoked["revoked_at"]
    assert (await desk.refund("after", 10))["status"] == "WAITING"
    assert await desk.get("sam", "/grants") == []
    trail = [
        (r["event"], r["actor"]) for r in await audit_trail(sql, "first") if "grant" in r["event"]
    ]
    assert trail == [("grant_created", "user:sam"), ("grant_revoked", "user:alice")]


async def test_a_grant_keeps_to_its_policy_and_lapses_with_it(desk):
    await desk.refund("first", 10)
    await desk.vote("sam", "first", auto_approve_future=True)
    assert (await desk.refund("large", 900))["status"] == "WAITING"
    assert (await desk.refund("denied", 1e6))["status"] == "REJECTED"

    await desk.reload(f"# A comment changes no policy.\n{REFUNDS}")
    assert (await desk.refund("same", 10))["status"] == "APPROVED"
    await desk.reload(f'{REFUNDS}expires_in = "1h"')
    assert (await desk.refund("changed", 10))["status"] == "WAITING"
    assert await desk.get("sam", "/grants") == []


async def test_grants_are_refused_where_the_policy_wants_people(open_desk):
    strict = '[[policy]]\nname = "strict"\nnodes = ["send"]\nreviewers = ["user:sam"]'
    desk = await open_desk(REFUNDS + strict, max_grants_per_node=1)
    large = await desk.refund("large", 900)
    await desk.request("named")
    await desk.refund("small", 100)

    async def refusal(*arguments, **fields):
        answer = await desk.vote(*arguments, expect=400, **fields)
        assert answer["code"] == "grant_refused"
        return answer["detail"]

    for wish in ({"auto_approve_future": True}, {"grant": UP_TO_20}):
        assert "quorum" in await refusal("fay", "large", digest=large["digest"], **wish)
        assert "allow_grants" in await refusal("sam", "named", **wish)
        assert "quorum" in await refusal("sam", "small", reviewed_data={"amount": 900}, **wish)
    for when, why in {"data.amount <": "not valid CEL", "amount < 5": "uses 'amount'"}.items():
        assert why in await refusal("sam", "small", grant=UP_TO_20 | {"when": when})
    assert await desk.pending("sam") == ["small", "named"]

    await desk.vote("sam", "small", grant=UP_TO_20)
    await desk.refund("another", 100)
    assert "HANDRAIL_MAX_GRANTS_PER_NODE" in await refusal("sam", "another", grant=UP_TO_20)


def test_a_standing_approval_lasts_at_most_90_days():
    bench, longest = Bench(), 90 * 24 * 3600
    review = bench.request()
    with refused("grant_refused", "90 days"):
        bench.vote(review, "alice", grant={"max_uses": 1, "expires_in": longest + 1})
    bench.vote(review, "alice", grant={"max_uses": 1, "expires_in": longest})
    assert len(review.grants_made) == 1
