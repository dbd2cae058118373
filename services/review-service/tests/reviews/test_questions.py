"""Questions."""

import json

from handrail.models import ReviewRequest
from handrail_review.reviews.opening import check_same
from handrail_service.identity.callers import Caller, Kind
from review_bench import Bench, refused
from review_desk import REFUNDS, request_body, resumes

QUESTION = "Which order?"


async def ask(desk, review_id="r1", question=QUESTION, **fields):
    return await desk.request(review_id, question, **{"kind": "question"} | fields)


async def test_an_approval_must_carry_an_answer_that_fits_and_a_rejection_need_not(desk, amqp_url):
    review = (await ask(desk, resume_queue="agents"))["review"]
    assert (review["kind"], review["edit_schema"]) == ("question", {"type": "string"})
    assert (await desk.request("r2"))["review"]["kind"] == "approval"
    for answer in ({}, {"reviewed_data": None}, {"reviewed_data": 7}):
        assert (await desk.vote("alice", expect=400, **answer))["code"] == "invalid_edit"

    for _ in range(2):
        review = await desk.vote("alice", reviewed_data="A-1")
        assert (review["payload"], review["original_payload"]) == ("A-1", QUESTION)
    other = await desk.vote("alice", reviewed_data="A-2", expect=400)
    assert other["code"] == "already_processed"
    assert (await ask(desk))["decision"]["review_result"]["data"] == "A-1"
    assert (await resumes(amqp_url, 1))[0]["status"] == "APPROVED"

    await ask(desk, "declined")
    await desk.vote("alice", "declined", approved=False, message="Ask Sam")
    decision = (await ask(desk, "declined"))["decision"]
    assert (decision["should_proceed"], decision["message"]) == (False, "Ask Sam")
    await ask(desk, "r3", kind="riddle", expect=422)
    await ask(desk, "r3", edit_schema={"type": "riddle"}, expect=422)


async def test_any_json_but_null_is_an_answer_even_the_question_itself(desk):
    for number, answer in enumerate((False, 0, "", [], {}, QUESTION)):
        await ask(desk, f"r{number}", edit_schema={})
        await desk.vote("alice", f"r{number}", reviewed_data=answer)
        told = await ask(desk, f"r{number}")
        assert json.dumps(told["decision"]["review_result"]["data"]) == json.dumps(answer)
        assert (told["decision"]["should_proceed"], told["review"]["was_edited"]) == (True, True)


async def test_policies_choose_who_answers_and_nothing_answers_for_them(desk):
    async def asked(review_id, amount):
        return (await ask(desk, review_id, {"amount": amount}, node_id="refund"))["review"]

    await desk.refund("granting", 10)
    await desk.vote("sam", "granting", auto_approve_future=True)
    assert (await desk.refund("granted", 10))["resolution"] == "grant"
    for name, amount in (("allowed", 0), ("covered", 10)):
        review = await asked(name, amount)
        assert (review["status"], review["policy"]) == ("WAITING", "other")
    assert (await asked("denied", 10**6))["resolution"] == "policy"

    assert not (await desk.review("covered", "sam"))["may_grant"]
    await desk.vote("alice", "covered", reviewed_data="Yes", expect=403)
    standing = {"reviewed_data": "Yes", "auto_approve_future": True}
    assert (await desk.vote("sam", "covered", expect=400, **standing))["code"] == "grant_refused"

    # An answer is not judged as an edit is.
    await ask(desk, "huge", {"amount": 10}, node_id="refund", edit_schema={"type": "object"})
    review = await desk.vote("sam", "huge", reviewed_data={"amount": 10**6})
    assert (review["status"], review["policy"]) == ("APPROVED", "other")


def test_the_owner_answers_where_only_allow_policies_apply():
    bench = Bench('[[policy]]\nname = "all"\nnodes = ["*"]\naction = "allow"')
    review = bench.request(QUESTION, kind="question")
    assert review.is_waiting
    assert bench.vote(review, "alice", reviewed_data="A-1").status == "APPROVED"
    with refused("no_policy"):
        bench.request(QUESTION, kind="question", require_policy=True)


def test_a_quorum_must_give_the_same_answer():
    bench = Bench(REFUNDS)
    review = bench.vote(bench.refund(900, kind="question"), "fay", reviewed_data=0)
    with refused("invalid_edit"):
        bench.vote(review, "finn")
    bench.vote(review, "finn", reviewed_data=False)
    assert (review.status, [vote.user_id for vote in review.votes]) == ("WAITING", ["finn"])
    bench.vote(review, "fay", reviewed_data=False)
    assert (review.status, review.payload is False) == ("APPROVED", True)


def test_an_id_keeps_its_kind_and_its_question():
    for first, kind, text in (
        ("question", "approval", QUESTION),
        ("question", "question", "?"),
        ("approval", "question", QUESTION),
    ):
        again = ReviewRequest(**request_body("r1", text, kind=kind))
        with refused("request_changed"):
            check_same(Caller(Kind.SERVICE), again, Bench().request(QUESTION, kind=first))
