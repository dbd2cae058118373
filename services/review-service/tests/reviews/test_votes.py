"""Deciding: who may, how often, on what, and all or nothing."""

import asyncio

from handrail_review.reviews import views
from handrail_service.identity.callers import Caller, Kind
from review_bench import Bench, member, refused
from review_desk import (
    REFUNDS,
    audited,
    request_body,
)


def item(review_id, approved=True, **fields):
    return {"node_exec_id": review_id, "approved": approved, **fields}


async def test_of_an_approval_and_a_rejection_at_once_one_wins(open_desk, sql):
    one, other = await open_desk(REFUNDS), await open_desk(REFUNDS)
    sue = one.token("sue", ["support"])
    for number in range(10):
        review_id = f"r{number}"
        await one.refund(review_id, 10)
        approval, rejection = await asyncio.gather(
            one.act("sam", item(review_id), expect=None),
            other.act(sue, item(review_id, False), expect=None),
        )
        assert sorted([approval.status_code, rejection.status_code]) == [200, 400]
        loser, status, winner = (
            (rejection, "APPROVED", "sam") if approval.is_success else (approval, "REJECTED", "sue")
        )
        assert f"already processed with status {status} by {winner}" in loser.json()["detail"]
        assert (await other.review(review_id))["status"] == status
        assert await audited(sql, review_id) == ["requested", "voted", "decided"]


async def test_each_outcome_meets_its_own_id_and_even_a_rejection_keeps_its_edit(desk):
    for review_id in "abc":
        await desk.request(review_id, {"of": review_id}, editable=True)
    await desk.vote("alice", "c")
    await desk.vote("alice", "b", False, message="No", reviewed_data={"of": "kept"})
    await desk.vote("alice", "a", reviewed_data={"of": "edit"})
    results = [
        (await desk.request(review_id, {"of": review_id}))["decision"] for review_id in "abc"
    ]
    assert [(r["should_proceed"], r["review_result"]["data"], r["message"]) for r in results] == [
        (True, {"of": "edit"}, "Execution approved by reviewer"),
        (False, {"of": "kept"}, "No"),
        (True, {"of": "c"}, "Execution approved by reviewer"),
    ]
    assert [r["review_result"]["node_exec_id"] for r in results] == list("abc")


async def test_an_action_applies_whole_or_not_at_all(desk):
    await desk.request("a")
    await desk.request("b", graph_exec_id="other")
    await desk.request("bobs", user_id="bob")
    refusal = await desk.act("alice", item("a"), item("bobs"), item("none"), expect=404)
    assert refusal["detail"] == "Review(s) not found: bobs, none"
    refusal = await desk.act("alice", item("a"), item("b", reviewed_data=1), expect=400)
    assert refusal == {"detail": "Review b is not editable", "code": "not_editable"}
    assert await desk.pending("alice") == ["b", "a"]

    answer = await desk.act("alice", item("b", False), item("a", reviewed_data={"amount": 10.0}))
    assert (answer["approved_count"], answer["rejected_count"]) == (1, 1)
    assert [(r["status"], r["was_edited"]) for r in answer["reviews"]] == [
        ("REJECTED", False),
        ("APPROVED", False),
    ]


async def test_racing_actions_in_opposite_orders_stay_whole(open_desk):
    one, other = await open_desk(), await open_desk()
    for attempt in range(4):
        names = [f"{attempt}-{number}" for number in range(6)]
        for number, name in enumerate(names):
            await one.request(name, graph_exec_id=f"run-{number % 3}")
        answers = await asyncio.gather(
            one.act("alice", *(item(name) for name in names), expect=None),
            other.act("alice", *(item(name, False) for name in reversed(names)), expect=None),
        )
        assert sorted(answer.status_code for answer in answers) == [200, 400]
        assert len({(await one.review(name))["status"] for name in names}) == 1


async def test_actions_at_each_limit_and_past_it(open_desk):
    desk = await open_desk(max_action_items=3)
    for review_id in "abcd":
        await desk.request(review_id)

    async def problem(*items):
        return (await desk.act("alice", *items, expect=422))["detail"][0]["msg"]

    assert await problem() == "At least one review must be provided"
    assert await problem(item("a"), item("a")) == "Duplicate review IDs found: a"
    assert "at most 3" in await problem(*map(item, "abcd"))
    assert "at most 2000" in await problem(item("a", message="é" * 2001))
    assert "Extra inputs" in await problem(item("a", reviewd_data={}))
    await desk.act("alice", item("a", message="é" * 2000), item("b"), item("c"))
    assert await desk.pending("alice") == ["d"]


async def test_a_repeat_changes_nothing_and_other_data_is_refused(desk, sql):
    first = await desk.refund("r1", 100)
    edit = {"reviewed_data": {"amount": 40}, "digest": first["digest"]}
    decided = await desk.vote("sam", **edit)
    assert (decided["was_edited"], decided["original_payload"]) == (True, {"amount": 100})
    assert await desk.vote("sam", **edit, message="again", auto_approve_future=True) == decided

    sue = desk.token("sue", ["support"])
    await desk.vote(sue, digest=decided["digest"])
    for fields in ({}, {"digest": first["digest"]}, {"reviewed_data": {"amount": 100}}):
        refusal = await desk.vote(sue, expect=400, **fields)
        assert "APPROVED by sam, with other data" in refusal["detail"]
    await desk.vote("sam", approved=False, expect=400)
    assert await audited(sql, "r1") == ["requested", "edited", "voted", "decided"]


async def test_the_owner_cannot_vote_and_one_reviewer_counts_once(desk, sql):
    digest = (await desk.refund("r1", 900))["digest"]
    owners = [
        desk.token("alice"),
        desk.token("alice", ["finance"]),
        desk.token("alice", ["finance"], admin=True),
    ]
    attempts = [
        {},
        {"approved": False},
        {"reviewed_data": {"amount": 0.5}},
        {"auto_approve_future": True},
        {"grant": {"max_uses": 1, "expires_in": 60}},
    ]
    for voter in [*owners, "root", "service"]:
        for fields in attempts:
            await desk.vote(voter, digest=digest, expect=403, **fields)
    await desk.vote("sam", digest=digest, expect=404)

    await asyncio.gather(*(desk.vote("fay", digest=digest) for _ in range(5)))
    await desk.vote(desk.token("fay", ["finance", "x"], admin=True), digest=digest)
    assert await audited(sql, "r1") == ["requested", "voted"]

    async def seen_by(who):
        review = await desk.review(who=who)
        return [vote["user_id"] for vote in review["votes"]], review["may_decide"]

    assert await seen_by("alice") == ([None], False)
    assert await seen_by("root") == (["fay"], False)
    assert await seen_by("cfo") == (["fay"], True)
    assert (await desk.vote("cfo", digest=digest))["status"] == "APPROVED"
    assert "fay" not in (await desk.get("alice", "/items", expect=None)).text


def test_allow_owner_lets_an_owner_who_is_a_reviewer_vote():
    bench = Bench(f"{REFUNDS}allow_owner = true")
    with refused("forbidden"):
        bench.vote(bench.refund(10), "alice")
    assert bench.vote(bench.refund(10), member("alice", "support")).status == "APPROVED"


def test_a_rejection_ends_a_review_though_its_edit_meets_a_stricter_policy():
    bench = Bench(REFUNDS)
    review = bench.vote(bench.refund(100), "sam", False, reviewed_data={"amount": 900})
    assert (review.status, review.payload) == ("REJECTED", {"amount": 900})


async def test_two_approvals_at_once_both_count_and_one_rejection_ends(desk):
    digest = (await desk.refund("r1", 900))["digest"]
    await asyncio.gather(desk.vote("fay", digest=digest), desk.vote("finn", digest=digest))
    assert (await desk.review())["status"] == "APPROVED"

    await desk.refund("r2", 900)
    await desk.vote("fay", "r2", digest=digest, message="Fine")
    review = await desk.vote("fay", "r2", approved=False)
    assert (review["status"], review["review_message"]) == ("REJECTED", None)
    assert "REJECTED by fay" in (await desk.vote("finn", "r2", digest=digest, expect=400))["detail"]


async def test_an_edit_across_a_threshold_meets_the_stricter_policy(desk):
    small = await desk.refund("r1", 10)
    assert (await desk.review(who="sam"))["may_grant"] is True
    for _ in range(2):
        moved = await desk.vote("sam", reviewed_data={"amount": 10000})
    assert (moved["status"], moved["policy"], moved["quorum"]) == ("WAITING", "large", 2)
    assert (moved["votes"], moved["may_decide"], moved["may_grant"]) == ([], False, False)
    assert (await desk.pending("sam"), await desk.pending("fay")) == ([], ["r1"])
    await desk.vote("sam", digest=moved["digest"], expect=403)

    for fields in ({}, {"digest": small["digest"]}):
        assert (await desk.vote("fay", expect=409, **fields))["code"] == "stale"
    await desk.vote("fay", digest=moved["digest"])

    lowered = await desk.vote("finn", digest=moved["digest"], reviewed_data={"amount": 0.5})
    assert (lowered["status"], lowered["policy"]) == ("WAITING", "large")
    assert [vote["user_id"] for vote in lowered["votes"]] == ["finn"]
    await desk.vote("fay", digest=moved["digest"], expect=409)
    refusal = await desk.vote("fay", reviewed_data={"amount": 1e6}, expect=400)
    assert "denied by policy never" in refusal["detail"]
    assert (await desk.vote("fay", digest=lowered["digest"]))["status"] == "APPROVED"
    edits = (await desk.review(who="root"))["edits"]
    assert [(edit["user_id"], edit["fields"]) for edit in edits] == [
        ("sam", ["amount"]),
        ("finn", ["amount"]),
    ]


async def test_a_review_keeps_its_policy_when_the_file_changes(desk):
    digest = (await desk.refund("r1", 900))["digest"]
    await desk.reload('[[policy]]\nname = "easy"\nnodes = ["*"]\nreviewers = ["user:sam"]')
    await desk.vote("sam", digest=digest, expect=404)
    review = await desk.vote("fay", digest=digest, reviewed_data={"amount": 5})
    assert (review["status"], review["policy"], review["quorum"]) == ("WAITING", "large", 2)


async def test_each_route_is_for_its_own_callers(desk):
    await desk.request()
    await desk.call("alice", "POST", "/request", request_body("r2"), expect=403)
    await desk.call("root", "POST", "/items/r1/outcome", {"status": "failed"}, expect=403)
    await desk.get("service", "/pending", expect=403)
    await desk.get("anon_1", "/pending", expect=403)
    assert (await desk.http.get("/pending")).status_code == 401

    acting = desk.token("alice", for_tools=True)
    assert (await desk.review(who=acting))["may_decide"] is False
    assert (await desk.vote(acting, expect=403))["code"] == "forbidden"
    assert (await desk.vote("alice"))["status"] == "APPROVED"


def test_the_latest_edits_are_kept_and_their_makers_hidden_from_the_owner():
    bench = Bench(REFUNDS)
    review = bench.request({"amount": 900, "to": "Ann"}, node_id="refund", editable=True)
    for number in range(1, 22):
        edit = {"amount": 900 + number, "to": "Ann"}
        bench.vote(review, "fay", reviewed_data=edit, message=str(number))
    for who, maker in [("cfo", "fay"), ("alice", None)]:
        shown = views.show(review, Caller(Kind.MEMBER, who, may_decide=True))
        told = [(edit.user_id, edit.fields, edit.message) for edit in shown.edits]
        assert told == [(maker, ["amount"], str(number)) for number in range(2, 22)]
    assert "fay" not in shown.model_dump_json()


def test_the_requester_gets_the_note_of_an_edit_whose_maker_no_longer_decides():
    bench = Bench(REFUNDS)
    review = bench.refund(10)
    bench.vote(review, "sam", reviewed_data={"amount": 900}, message="Both parcels were lost")
    for voter in ("fay", "finn"):
        bench.vote(review, voter)
    told = views.answer(review, Caller(Kind.SERVICE), None, "")
    assert told["decision"]["message"] == "Both parcels were lost"
