"""Requesting a review, reading its decision, and reporting what came of it."""

import asyncio
from urllib.parse import quote

from review_desk import (
    audit_trail,
    audited,
    ids,
    request_body,
)


async def test_a_review_waits_is_approved_and_is_read(desk, sql):
    first = await desk.request(block_name="Send mail", context={"why": "asked"})
    review = first["review"]
    assert (first["decision"], first["first_use"]) == (None, False)
    assert (review["status"], review["instructions"]) == ("WAITING", "Send mail")
    assert (review["policy"], review["quorum"], review["context"]) == (None, 1, {"why": "asked"})
    assert [review[key] for key in ("was_edited", "resolution", "expires_at")] == [None] * 3
    assert await desk.request() == first

    answer = await desk.act("alice", {"node_exec_id": "r1", "approved": True})
    (approved,) = answer.pop("reviews")
    assert answer == {"approved_count": 1, "rejected_count": 0, "failed_count": 0, "error": None}
    assert (approved["resolution"], approved["was_edited"]) == ("reviewer", False)
    assert (await desk.review())["processed"] is False

    for _ in range(2):
        assert (await desk.request())["decision"] == {
            "should_proceed": True,
            "message": "Execution approved by reviewer",
            "review_result": {
                "data": {"amount": 10},
                "status": "APPROVED",
                "message": "",
                "processed": True,
                "node_exec_id": "r1",
            },
        }
    assert (await desk.review())["processed"] is True
    trail = await audit_trail(sql, "r1")
    assert [(each["event"], each["actor"]) for each in trail] == [
        ("requested", "service"),
        ("voted", "user:alice"),
        ("decided", "user:alice"),
    ]
    assert {each["digest"] for each in trail} == {review["digest"]}


async def test_an_id_stands_for_one_request(desk, sql):
    await asyncio.gather(*(desk.request(data={"a": 1, "b": True}) for _ in range(10)))
    assert await audited(sql, "r1") == ["requested"]
    await desk.request(data={"b": True, "a": 1.0})
    for change in ({"user_id": "bob"}, {"graph_exec_id": "x"}, {"node_id": "x"}):
        refusal = await desk.request(data={"a": 1, "b": True}, expect=409, **change)
        assert refusal["code"] == "request_changed"
        assert next(iter(change)) in refusal["detail"]
    assert "input_data" in (await desk.request(data={"a": 1, "b": 1}, expect=409))["detail"]


async def test_one_claim_gets_the_first_use(open_desk, sql):
    desks = [await open_desk(), await open_desk()]
    await desks[0].request(claim="early")
    await desks[0].vote("alice")
    assert (await desks[0].request())["first_use"] is False

    answers = await asyncio.gather(*(desks[n % 2].request(claim=f"c{n}") for n in range(20)))
    (winner,) = [n for n, answer in enumerate(answers) if answer["first_use"]]
    assert all(answer["decision"]["should_proceed"] for answer in answers)
    assert (await desks[1].request(claim=f"c{winner}"))["first_use"] is True
    assert (await desks[1].request(claim="early"))["first_use"] is False
    assert (await audited(sql, "r1")).count("claimed") == 1


async def test_policies_allow_deny_and_can_be_required(desk):
    allowed = await desk.request("a", {"amount": 0.5}, node_id="refund", claim="c")
    assert (allowed["review"]["resolution"], allowed["first_use"]) == ("policy", True)
    assert allowed["decision"]["message"] == "Execution approved by policy tiny"
    denied = await desk.request("d", {"amount": 100001}, node_id="refund")
    assert denied["decision"]["should_proceed"] is False
    assert denied["decision"]["message"] == "Execution rejected by policy never"
    assert "policy never" in (await desk.vote("alice", "d", expect=400))["detail"]
    assert await desk.pending("alice") == []

    assert (await desk.request("n", require_policy=True, expect=409))["code"] == "no_policy"
    await desk.get("service", "/items/n", expect=404)
    await desk.request("n")
    await desk.vote("alice", "n")
    assert (await desk.request("n", require_policy=True, expect=409))["code"] == "no_policy"

    await desk.reload('[[policy]]\nname = "p"\nnodes = ["s*"]\nwhen = "data.amount > 50"')
    unmatched = (await desk.request("u", require_policy=True))["decision"]
    assert (await desk.request("u", require_policy=True))["decision"] == unmatched
    assert unmatched["should_proceed"] is False
    assert "no policy matches" in unmatched["message"]


async def test_every_character_digit_and_kind_of_json_survives(desk):
    text = 'nul \0 quote " slash \\ é \u202e 😀'
    payload = {"z": 9007199254740993, "huge": 10**40, text: text, "a": [0.1, None]}
    review_id = "a/b?c %é"
    await desk.request(review_id, payload, block_name=text, context=text, editable=True)
    edited = payload | {"a": "edited"}
    await desk.vote("alice", review_id, message=text, reviewed_data=edited)
    path = f"/items/{quote(review_id, safe='')}"
    await desk.call("service", "POST", f"{path}/outcome", {"status": "failed", "message": text})

    response = await desk.get("alice", path, expect=None)
    review = response.json()
    assert response.text.count("9007199254740993") == 2
    assert list(review["payload"].items()) == list(edited.items())
    assert list(review["original_payload"].items()) == list(payload.items())
    shown = [review[key] for key in ("instructions", "context", "review_message")]
    assert [*shown, review["votes"][0]["message"], review["outcome"]["message"]] == [text] * 5
    assert ids((await desk.get("alice", "/items", q=text))["items"]) == [review_id]

    for number, data in enumerate([None, False, 0, "", [], "text"]):
        body = request_body(f"r{number}") | {"input_data": data}
        await desk.call("service", "POST", "/request", body)
        await desk.vote("alice", f"r{number}")
        answer = await desk.call("service", "POST", "/request", body)
        assert repr(answer["decision"]["review_result"]["data"]) == repr(data)


async def test_requests_at_each_limit_and_past_it(open_desk):
    desk = await open_desk(max_waiting_per_run=2)

    def nested(depth):
        return [nested(depth - 1)] if depth else 1

    await desk.request("é" * 100, nested(63))
    await desk.request("é" * 100 + "x", expect=422)
    await desk.request("deep", nested(64), expect=422)
    await desk.request("late", wait=60.1, expect=422)

    empty = desk.http.build_request("POST", "/", json=request_body("big", ""))
    room = 4 * 1024**2 - len(empty.content)
    await desk.request("big", "x" * (room + 1), expect=413)
    assert len((await desk.request("big", "x" * room))["review"]["payload"]) == room

    assert (await desk.request("third", expect=429))["code"] == "too_many_reviews"
    await desk.vote("alice", "big")
    await desk.request("third")


async def test_a_raised_depth_limit_is_honoured(open_desk):
    desk = await open_desk(max_json_depth=100)
    data = 1
    for _ in range(99):
        data = {"a": data}
    assert (await desk.request(data=data))["review"]["payload"] == data


async def test_an_outcome_only_moves_forward(desk, sql):
    final = "succeeded"

    async def report(status, expect=200, review_id="r1"):
        path = f"/items/{review_id}/outcome"
        answer = await desk.call("service", "POST", path, {"status": status}, expect)
        return answer["outcome"]["status"] if expect == 200 else answer["code"]

    await desk.request()
    assert await report("dispatched", 409) == "not_approved"
    assert await report("dispatched", 404, "nothing") == "not_found"
    await desk.vote("alice")
    for status in ("dispatched", "dispatched", "unknown", "unknown", final, final):
        assert await report(status) == status
    assert [await report("dispatched"), await report("unknown")] == [final, final]
    assert await report("failed", 409) == "outcome_conflict"
    trail = await audit_trail(sql, "r1")
    reported = [each["details"]["status"] for each in trail if each["event"] == "outcome"]
    assert reported == ["dispatched", "unknown", final]


async def test_cancelling_a_review_or_a_run(open_desk, sql):
    policy = '[[policy]]\nname = "p"\nnodes = ["*"]\nreviewers = ["user:sam"]'
    desk = await open_desk(policy, max_action_items=2)
    for review_id in "abcde":
        await desk.request(review_id)
    await desk.request("other-run", graph_exec_id="other")
    await desk.request("other-owner", user_id="bob")
    await desk.vote("sam", "a")

    assert (await desk.call("alice", "POST", "/items/a/cancel"))["status"] == "APPROVED"
    await desk.call("bob", "POST", "/items/b/cancel", expect=404)
    await desk.call("sam", "POST", "/items/b/cancel", expect=403)
    await desk.call("root", "POST", "/items/b/cancel", expect=403)
    assert (await desk.call("service", "POST", "/items/b/cancel"))["resolution"] == "cancelled"

    await desk.call("service", "POST", "/execution/run/cancel", expect=422)
    await desk.call("bob", "POST", "/execution/run/cancel", {"user_id": "alice"}, expect=403)
    answer = await desk.call("alice", "POST", "/execution/run/cancel")
    assert (answer["cancelled_count"], ids(answer["reviews"])) == (3, ["c", "d", "e"])
    assert (await desk.call("alice", "POST", "/execution/run/cancel"))["cancelled_count"] == 0
    assert await desk.pending("sam") == ["other-owner", "other-run"]
    answer = await desk.call("service", "POST", "/execution/run/cancel", {"user_id": "bob"})
    assert ids(answer["reviews"]) == ["other-owner"]

    decision = (await desk.request("c"))["decision"]
    assert decision["should_proceed"] is False
    assert decision["message"] == "Execution was stopped by user"
    assert "cancelled" in (await desk.vote("sam", "c", expect=400))["detail"]
    assert await audited(sql, "c") == ["requested", "cancelled"]
