"""Stops and policies reach a tool runner despite restarts, outages, freezes and races."""

import asyncio
import os
import random
import signal
from collections import Counter

import asyncpg
import pytest

from tests.harness import eventually
from tests.keys_and_stops.company import SERVICE

NEWER_FILE = '[[policy]]\nname = "sending"\nnodes = ["sen*", "echo"]\n'


@pytest.fixture
async def until_kept(database_url):
    """Waits until the runners' own table mentions something."""
    database = await asyncpg.connect(database_url)
    kept = "SELECT strpos(body::text, $1) > 0 FROM handrail_tools.restrictions"
    yield lambda text: eventually(lambda: database.fetchval(kept, text))
    await database.close()


async def test_a_stop_outlives_restarts_and_the_review_service(company, until_kept):
    await company.start_both()
    stop = await company.stop(agent="shop")
    await until_kept(stop["id"])
    for name in ("review", "tools"):
        await company.shut(name)
    await company.start("tools")
    assert (await company.call(SERVICE, "send", agent="shop"))["stopped"]
    assert (await company.call(SERVICE, "send", agent="billing"))["success"]

    await company.start("review")
    await company.ask(SERVICE, expect=409)
    await company.lift(stop)
    await company.until_stopped(False, agent="shop")


async def test_a_runner_that_is_cut_off_learns_of_a_stop_from_another(company, proxy):
    await company.start_both()
    link = await proxy(company.urls["review"])
    cut_off = company.at(review=link.url, tools=None)
    await cut_off.start("tools")
    await cut_off.call(SERVICE, "echo")
    link.blackhole()
    await company.stop(all=True)
    await company.let_the_promise_fall_due()
    assert (await cut_off.call(SERVICE, "echo"))["stopped"]


async def test_an_approval_that_the_runner_has_not_claimed_is_not_run(company):
    await company.start_both()
    refund = await company.refund(SERVICE)
    await company.shut("tools")
    await company.approve(refund)
    await company.stop(node_id="refund")
    await company.start("tools")
    assert await company.ending(refund) == "cancelled"
    assert company.effects("refund") == []


@pytest.mark.parametrize("in_mid_question", [False, True])
async def test_a_runner_that_thaws_runs_nothing_before_it_has_caught_up(
    company, spawn, proxy, in_mid_question
):
    await company.start("review")
    link = await proxy(company.urls["review"])
    runner = await spawn("tools", company.config(), HANDRAIL_REVIEW_URL=link.url)
    await company.call(SERVICE, "echo")
    if in_mid_question:
        link.blackhole()
        # It asks twice a second, and gives each question a second.
        await asyncio.sleep(0.7)
    os.kill(runner.pid, signal.SIGSTOP)
    try:
        link.restore()
        if in_mid_question:
            link.cut()
        await company.stop(all=True)
        calls = asyncio.gather(*(company.call(SERVICE, name) for name in ("echo", "send")))
        await company.let_the_promise_fall_due()
    finally:
        os.kill(runner.pid, signal.SIGCONT)
    assert [said["type"] for said in await calls] == ["rejected"] * 2
    assert company.effects("send") == []


async def test_a_runner_with_an_older_file_heeds_the_review_services_policies(company, until_kept):
    await company.start_both(max_long_running_tools=1)
    assert (await company.call(SERVICE, "send"))["success"]
    await company.call(SERVICE, "export")
    await eventually(lambda: company.effects("export"))
    queued = (await company.call(SERVICE, "reindex"))["operation_id"]
    await company.shut("review")
    await company.start("review", NEWER_FILE.replace('"echo"', '"echo", "reindex"'))
    await until_kept("sen*")

    async def assert_held_for_review():
        for name in ("send", "echo"):
            assert (await company.call(SERVICE, name))["status"] == "awaiting_review"
        assert (await company.call(None, "echo", user_id=None))["type"] == "need_login"

    await assert_held_for_review()
    company.release()

    async def awaits_review():
        return (await company.operation(queued))["status"] == "awaiting_review"

    await eventually(awaits_review)
    for name in ("review", "tools"):
        await company.shut(name)
    await company.start("tools")
    await assert_held_for_review()
    assert (len(company.effects("send")), company.effects("reindex")) == (1, [])


async def test_a_stop_is_answered_only_when_a_claim_that_missed_it_has_committed(
    company, database_url, monkeypatch
):
    monkeypatch.setattr("handrail_review.agents.commands.SECONDS_TO_ENFORCE", 50)
    await company.start("review")
    await company.ask(SERVICE, "mail-1")
    await company.approve("mail-1")
    database = await asyncpg.connect(database_url)
    is_held = (
        "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 7 AND NOT granted"
    )
    # The claim has looked for stops by the time that it is held up here.
    await database.execute("""
        CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
            AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER held AFTER UPDATE ON handrail_review.reviews
            INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hold();
        SELECT pg_advisory_lock(7)
    """)
    try:
        claiming = asyncio.create_task(company.ask(SERVICE, "mail-1", claim="a"))
        await eventually(lambda: database.fetchval(is_held))
        # This replica's own commits would queue behind the claim's.
        other = company.at(review=None)
        await other.start("review")
        stopping = asyncio.create_task(other.stop(all=True))
        await eventually(lambda: other.listed(SERVICE, "/api/stops", "id"))
        answered, _ = await asyncio.wait([stopping], timeout=0.1)
        assert not answered
    finally:
        await database.execute("SELECT pg_advisory_unlock(7); DROP FUNCTION hold CASCADE")
        await database.close()
    await stopping
    assert (await other.review("mail-1"))["processed"]
    assert (await claiming)["first_use"]


async def test_a_claim_that_waited_for_the_table_sees_a_stop_whatever_the_default_isolation(
    company, database_url
):
    database, name = await asyncpg.connect(database_url), database_url.rpartition("/")[2]
    is_held = "SELECT count(*) FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    setting = "default_transaction_isolation"
    try:
        await database.execute(f"ALTER DATABASE {name} SET {setting} = 'repeatable read'")
        await company.start("review")
        await company.ask(SERVICE, "mail-1")
        await company.approve("mail-1")
        other = company.at(review=None)
        await other.start("review")
        async with database.transaction():
            await database.execute("LOCK handrail_review.reviews IN SHARE MODE")
            claiming = asyncio.create_task(company.ask(SERVICE, "mail-1", None, claim="a"))
            await eventually(lambda: database.fetchval(is_held))
            await other.stop(all=True)
        assert (await claiming).status_code == 409
    finally:
        await database.execute(f"ALTER DATABASE {name} RESET {setting}")
        await database.close()


async def test_stops_race_approvals_claims_and_dispatch_on_two_replicas(company):
    await company.start_both()
    replicas = company, await company.second_replicas()
    key, chance = await company.key(), random.Random(7)

    async def race(number, delays, sides):
        run = f"run-{number}"
        stopper, voter, *claimers = (replicas[side] for side in sides)
        await company.ask(key, run, graph_exec_id=run)
        refund = await claimers[0].refund(key, number, session_id=run)

        async def stop():
            await asyncio.sleep(delays[0])
            stop = await stopper.stop(graph_exec_id=run)
            # Whatever has not been claimed by now never will be, while the stop lasts.
            return stop, {id: (await stopper.review(id))["processed"] for id in (run, refund)}

        def claim(replica, name):
            return replica.ask(key, run, None, graph_exec_id=run, claim=name)

        async def approve_and_claim():
            await asyncio.sleep(delays[1])
            await asyncio.gather(*(voter.approve(id, expect=None) for id in (run, refund)))
            await asyncio.sleep(delays[2])
            return await asyncio.gather(*map(claim, claimers, "ab"))

        def acts(response):
            assert response.status_code in (200, 409), response.text
            answer = response.json()
            return bool(answer.get("first_use") and answer["decision"]["should_proceed"])

        (made, was_read), claims = await asyncio.gather(stop(), approve_and_claim())
        ending = await company.ending(refund)
        dispatches = [each for each in company.effects("refund") if each["amount"] == number]
        assert (ending, len(dispatches)) in {("succeeded", 1), ("cancelled", 0)}
        assert was_read[refund] or not dispatches
        uses = sum(map(acts, claims))
        assert was_read[run] or not uses

        await voter.lift(made)
        status = (await company.review(run))["status"]
        assert uses + acts(await claim(stopper, "c")) == (status == "APPROVED")
        return ending

    def draw(latest_stop):
        delays = [chance.uniform(0, most) for most in (latest_stop, 0.05, 0.05)]
        return delays, [chance.randrange(2) for _ in range(4)]

    # The stops come later or sooner, until each side has won often, however slow the machine is.
    endings, latest_stop = Counter(), 0.1
    for batch in range(40):
        races = [race(4 * batch + n, *draw(latest_stop)) for n in range(4)]
        endings.update(await asyncio.gather(*races))
        latest_stop = min(
            3, latest_stop * (2 if endings["cancelled"] > endings["succeeded"] else 0.5)
        )
        if min(endings["succeeded"], endings["cancelled"]) >= 10:
            return
    pytest.fail(f"One side nearly always won: {endings}")
