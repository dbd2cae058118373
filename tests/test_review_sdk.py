"""`ReviewClient` and `HITLReviewHelper` against the review service."""

import asyncio

import pytest

from handrail.errors import ApiError, Unavailable
from handrail.models import ActionItem, OutcomeReport, ReviewRequest
from handrail.review import HITLReviewHelper, ReviewClient
from handrail_review.app import create_app
from handrail_review.settings import ReviewSettings
from tests.harness import eventually

IDS = {"user_id": "alice", "graph_id": "g", "graph_exec_id": "run/1", "node_id": "refund"}
STEP = IDS | {"node_exec_id": "../a b?", "input_data": {"amount": 2**70, "note": "\0"}}


@pytest.fixture
async def start(environment, serve):
    settings = ReviewSettings.from_environment(environment)
    return lambda: serve(create_app(settings), at=environment["HANDRAIL_REVIEW_URL"])


@pytest.fixture
async def service(start):
    async with ReviewClient(await start(), retry_for=60) as client:
        yield client


@pytest.fixture
async def alice(service, token):
    async with ReviewClient(token=token()) as client:
        yield client


def vote(approved=True):
    return ActionItem(node_exec_id=STEP["node_exec_id"], approved=approved)


async def test_a_wait_outlasts_a_restart_of_the_service(service, alice, start, serve, environment):
    waiting = asyncio.create_task(service.wait(ReviewRequest(**STEP, claim="one")))
    await eventually(alice.pending)
    await serve.stop(environment["HANDRAIL_REVIEW_URL"])
    await start()
    await alice.decide(vote())
    decision = await asyncio.wait_for(waiting, 60)
    assert (decision.should_proceed, decision.first_use) == (True, True)
    assert decision.review_result.data == STEP["input_data"]

    reported = await service.report_outcome(STEP["node_exec_id"], OutcomeReport(status="succeeded"))
    assert reported.outcome.status == "succeeded"
    assert (await alice.history(status="APPROVED")).items[0].outcome == reported.outcome


async def test_a_wait_that_times_out_leaves_the_review_waiting(service, alice):
    assert await service.wait(ReviewRequest(**STEP), timeout=0.05) is None
    assert len(await alice.pending_in_run("run/1")) == 1
    (cancelled,) = await service.cancel_run("run/1", user_id="alice")
    assert cancelled.resolution == "cancelled"
    assert (await alice.cancel(STEP["node_exec_id"])).reviewed_at == cancelled.reviewed_at


async def test_a_refusal_carries_its_status_and_code(service):
    await service.request(ReviewRequest(**STEP))
    with pytest.raises(ApiError) as caught:
        await service.request(ReviewRequest(**STEP | {"input_data": 1}))
    assert (caught.value.status, caught.value.code) == (409, "request_changed")


async def test_an_absent_service_is_named(environment):
    async with ReviewClient(retry_for=0) as client:
        with pytest.raises(Unavailable, match="The review service is unavailable: 127"):
            await client.get("a")


async def test_checking_an_approval_only_reads(service, alice):
    async def check(**given):
        return await HITLReviewHelper.check_approval(node_exec_id=STEP["node_exec_id"], **given)

    assert await check() is None
    assert await HITLReviewHelper.get_or_create_human_review(**STEP) is None
    assert await check() is None
    await alice.decide(vote())
    assert (await check(user_id="alice", input_data=STEP["input_data"])).processed is False
    assert await check(user_id="bob") is None
    assert await check(input_data={"amount": 1}) is None
    assert (await HITLReviewHelper.get_or_create_human_review(**STEP)).processed is True


async def test_a_rejection_is_no_approval_and_stays_processed(service, alice):
    async def mark(processed):
        return await HITLReviewHelper.update_review_processed_status(
            node_exec_id=STEP["node_exec_id"], processed=processed
        )

    await service.request(ReviewRequest(**STEP))
    assert await mark(True) is False
    await alice.decide(vote(approved=False))
    assert await HITLReviewHelper.check_approval(node_exec_id=STEP["node_exec_id"]) is None
    assert [await mark(False), await mark(True), await mark(False)] == [False, True, True]
    decision = await HITLReviewHelper.handle_review_decision(**STEP, graph_version=1)
    assert (decision.should_proceed, decision.first_use) == (False, True)
