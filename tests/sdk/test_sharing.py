"""The runs of a process share connections, an event sender and a thread, and no failure."""

import asyncio
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import handrail
from handrail.errors import ApiError
from handrail.rest import RestClient
from handrail.runs.timeline import Timeline
from handrail.testing import Fake
from tests.sdk.admin import admin
from tests.sdk.desk import OWNER, REFUND, statuses

__all__ = ["admin"]


@pytest.fixture
def sent(monkeypatch):
    """The first word of each route that is asked for with a key."""
    routes, exchange = [], RestClient._exchange

    def counted(self, method, target, *more, **options):
        if self._headers["Authorization"].count(".") != 2:
            routes.append(target.removeprefix("/api/").removeprefix("review/").split("/")[0])
        return exchange(self, method, target, *more, **options)

    monkeypatch.setattr(RestClient, "_exchange", counted)
    return routes


async def test_runs_share_requests_and_connections_but_not_a_refusal(
    desk, admin, environment, proxy, monkeypatch, sent
):
    monkeypatch.setattr("handrail.runs.waits._SECONDS_OF_A_COUNT", 60)
    key = await admin("POST", "/api/keys", agent="desk", users=[OWNER], nodes=["offer"])
    link = await proxy(environment["HANDRAIL_REVIEW_URL"])
    monkeypatch.setenv("HANDRAIL_REVIEW_URL", link.url)
    monkeypatch.setenv("HANDRAIL_KEY", key["key"])

    async def one(user=OWNER, steps=(), **options):
        async with handrail.AsyncRun("desk", user_id=user, **options) as run:
            for name in steps:
                async with run.step(name):
                    await run._attempt.timeline.let_steps_arrive()

    await asyncio.gather(*(one() for _ in range(50)))
    await one()
    assert (sent, link.connections) == (["events"] * 2, 1)

    ended = await asyncio.gather(one(run_id="r"), one("stranger"), one(), return_exceptions=True)
    assert [type(each) for each in ended] == [type(None), ApiError, type(None)]
    assert statuses(await desk.events("r")) == ["RUNNING", "COMPLETED"]

    sent.clear()
    await one(steps=["outside its nodes"] * 20)
    assert len(sent) < 6, "a step that the key may not show is sent once"

    sent.clear()
    example = handrail.AsyncRun("desk", user_id=OWNER, run_id="a", on_wait=desk.decide)
    async with example as run, await run.review("offer", REFUND):
        pass
    # The reviewer's look at the review, and the outcome, are the two `items`.
    asked = Counter(route for route in sent if route not in ("events", "keys"))
    assert asked == {"request": 2, "status": 1, "items": 2}


async def test_a_wait_that_outlives_its_run_claims_nothing(desk):
    async with handrail.AsyncRun("desk", user_id=OWNER, run_id="r") as run:
        stray = asyncio.create_task(run.review("offer", REFUND))
        review = await desk.waiting()
    await desk.decide(review)
    with pytest.raises(handrail.HandrailError, match="has been closed"):
        await stray
    async with handrail.AsyncRun("desk", user_id=OWNER, run_id="r") as run:
        assert (await run.review("offer", REFUND)).data == REFUND


async def test_a_run_ends_in_review_if_another_opening_asked_during_its_action(desk, monkeypatch):
    shown, show_run = [], Timeline.show_run
    monkeypatch.setattr(Timeline, "show_run", lambda *a: shown.append(a[1]) or show_run(*a))
    opening = partial(handrail.AsyncRun, "desk", user_id=OWNER, run_id="r")
    async with opening(on_wait=desk.decide) as run, await run.review("offer", REFUND):
        with pytest.raises(handrail.Paused):
            async with opening(pause_after=0) as other:
                await other.review("other", REFUND)
        shown.clear()
    assert shown == ["REVIEW"]


def test_an_exit_in_one_runs_callback_leaves_later_runs_working():
    with Fake() as fake:
        fake.on("offer").wait().approve()
        exiting = handrail.Run("desk", user_id=OWNER, on_wait=lambda _: sys.exit(3))
        with pytest.raises(SystemExit), exiting as run:
            run.review("offer", REFUND)
        with handrail.Run("desk", user_id=OWNER) as run:
            assert run.review("offer", REFUND).data == REFUND


@pytest.mark.parametrize("is_async", [False, True])
def test_a_callback_that_blocks_holds_up_only_its_own_run(is_async, monkeypatch):
    monkeypatch.setattr("handrail.runs.loop._MAX_SPARE_LOOPS", 1)
    all_are_blocked = threading.Barrier(3, timeout=30)

    def block(review):
        all_are_blocked.wait()
        fake.on(review.node_id).approve()

    async def block_a_loop(review):
        block(review)

    def one(name):
        on_wait = block_a_loop if is_async else block
        with handrail.Run("desk", user_id=OWNER, on_wait=on_wait) as run:
            return run.review(name, REFUND).data

    with Fake() as fake, ThreadPoolExecutor() as threads:
        for name in "abc":
            fake.on(name).wait()
        assert list(threads.map(one, "abc")) == [REFUND] * 3


async def test_a_forked_child_has_a_thread_and_connections_of_its_own(desk, run):
    script = """
import asyncio, multiprocessing, os, sys, time, handrail
os.environ["HANDRAIL_AMQP_URL"] = ""
def one(run_id):
    with handrail.Run("desk", user_id="owner", run_id=run_id):
        pass
with handrail.Run("desk", user_id="owner") as inherited:
    while "aiohttp" not in sys.modules:  # The run's thread is then importing it.
        time.sleep(0.001)
    child = multiprocessing.get_context("fork").Process(target=one, args=["child"])
    child.start()
    child.join()
    if not os.fork():
        inherited.withdraw()
    os.wait()
one("after")
async def main():
    async with handrail.AsyncRun("desk", user_id="owner"):
        pass
asyncio.run(main())
"""
    done = await run(sys.executable, "-W", "always::ResourceWarning", "-c", script)
    assert "before the process forked" in done.stderr
    assert "ResourceWarning" not in done.stderr and "Unclosed" not in done.stderr
    for run_id in ("child", "after"):
        assert statuses(await desk.events(run_id)) == ["RUNNING", "COMPLETED"]
