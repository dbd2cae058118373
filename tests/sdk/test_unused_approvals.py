"""The claim records the dispatch, so a run must say when the action never began."""

import asyncio
from contextlib import suppress

import pytest

import handrail
from handrail.models import OutcomeReport
from handrail.review import ReviewClient
from tests.sdk.desk import OWNER, REFUND


def opening(desk):
    return handrail.AsyncRun("desk", user_id=OWNER, run_id="r", on_wait=desk.decide)


async def outcomes():
    async with ReviewClient() as reviews:
        page = await reviews.history(user_id=OWNER, graph_exec_id="r")
    return {each.node_id: each.outcome and each.outcome.status for each in page.items}


async def test_an_approval_that_is_kept_is_used_only_while_it_stands(desk, monkeypatch):
    monkeypatch.setattr("handrail.runs.approval._SECONDS_FRESH", 0)
    with suppress(KeyError):
        async with opening(desk) as run, ReviewClient() as reviews:
            names = ("unused", "read", "late", "settled")
            unused, read, late, settled = [await run.review(name, REFUND) for name in names]
            assert read.data == REFUND
            async with late:
                pass
            await reviews.report_outcome(
                settled.review.node_exec_id, OutcomeReport(status="failed")
            )
            with pytest.raises(handrail.AlreadyUsed, match="settled as failed"):
                await settled.__aenter__()
            raise KeyError
    for lapsed in (unused, read):
        with pytest.raises(handrail.HandrailError, match="inside its run"):
            await lapsed.__aenter__()
    expected = ["cancelled", "dispatched", "succeeded", "failed"]
    assert await outcomes() == dict(zip(names, expected, strict=True))


async def test_a_claim_whose_answer_is_lost_is_repeated_or_reported(desk, monkeypatch):
    request, cut_off = ReviewClient.request, set()

    async def cut_off_once(self, sent, **options):
        if not sent.claim or sent.node_id in cut_off:
            return await request(self, sent, **options)
        cut_off.add(sent.node_id)
        if sent.node_id == "another's":
            await request(self, sent.model_copy(update={"claim": "another attempt"}))
        elif sent.node_id != "unsent":
            await request(self, sent)
        raise asyncio.CancelledError

    monkeypatch.setattr(ReviewClient, "request", cut_off_once)
    names = ("repeated", "lost", "unsent", "another's")
    async with opening(desk) as run:
        for name in names:
            with pytest.raises(asyncio.CancelledError):
                await run.review(name, REFUND)
        async with await run.review("repeated", REFUND):
            pass
    expected = ["succeeded", "cancelled", None, "dispatched"]
    assert await outcomes() == dict(zip(names, expected, strict=True))
