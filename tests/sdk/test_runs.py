import asyncio
import os
import pickle
import signal
import sys
from contextlib import suppress

import anyio
import asyncpg
import httpx2
import pytest

import handrail
from handrail.errors import ApiError, ConfigurationError, InvalidData, Unavailable
from tests.harness import eventually, free_port
from tests.sdk.desk import EDITED, OWNER, REFUND, statuses

WAITING_AGENT = """
import handrail
with handrail.Run("desk", user_id="owner", run_id="run") as run:
    run.review("pay", {"amount": 100})
"""


def a_run(run_id="run", **options):
    return handrail.AsyncRun("desk", user_id=OWNER, run_id=run_id, **options)


async def pay(paid, run_id="run", **options):
    async with a_run(run_id, **options) as run, await run.review("pay", REFUND) as approved:
        paid.append(approved)


async def paused_review(desk, run_id="run"):
    with pytest.raises(handrail.Paused) as paused:
        await pay([], run_id, pause_after=0)
    review = await desk.waiting()
    assert review.node_exec_id == paused.value.review_id
    return review


async def test_a_sync_run_shows_its_steps_and_acts_on_the_edit(desk):
    def agent():
        with handrail.Run("desk", user_id=OWNER, run_id="run", inputs={"ticket": 2**70}) as run:
            with run.step("look", "A-1042") as step:
                step.output = {"paid": 2000}
            with run.review("pay", REFUND, editable=True, instructions="Pay this") as approved:
                run.output = approved
        return approved

    running = asyncio.create_task(asyncio.to_thread(agent))
    review = await desk.decide(reviewed_data=EDITED)

    assert await running == EDITED
    assert review.instructions == "Pay this"
    assert (await desk.read(review)).outcome.status == "succeeded"
    events = await desk.events("run")
    assert statuses(events) == ["RUNNING", "REVIEW", "RUNNING", "COMPLETED"]
    assert statuses(events, "look") == ["RUNNING", "COMPLETED"]
    assert [s for s in statuses(events, "pay") if s != "REVIEW"] == ["RUNNING", "COMPLETED"]
    # The review service publishes the pause, which may overtake the agent's own events.
    *_, looked = (event for event in events if event.get("node_id") == "look")
    assert looked["input_data"] == {"input": "A-1042"}
    assert looked["output_data"] == {"result": [{"paid": 2000}]}
    assert (events[-1]["inputs"], events[-1]["outputs"]) == (
        {"ticket": 2**70},
        {"result": [EDITED]},
    )


async def test_a_rejection_is_raised_on_every_attempt(desk):
    await desk.decide(await paused_review(desk), approved=False, message="Too much")
    paid = []
    for _ in range(2):
        with pytest.raises(handrail.Rejected, match="Too much") as rejected:
            await pay(paid)

    assert paid == []
    assert pickle.loads(pickle.dumps(rejected.value)).review.resolution == "reviewer"
    assert (await desk.events("run", "TERMINATED"))[-1]["outputs"] == {"error": ["Too much"]}


async def test_of_many_attempts_at_once_one_acts(desk):
    paid = []
    attempts = asyncio.gather(*(pay(paid) for _ in range(5)), return_exceptions=True)
    await desk.decide()

    refused = [ending for ending in await attempts if ending is not None]
    assert paid == [REFUND]
    assert [isinstance(ending, handrail.AlreadyUsed) for ending in refused] == [True] * 4
    with pytest.raises(handrail.AlreadyDone):
        await pay(paid)


async def test_an_attempt_that_loses_an_approval_leaves_the_winners_reviews_alone(desk):
    await desk.decide(await paused_review(desk))
    async with a_run(pause_after=0) as winner:
        approval = await winner.review("pay", REFUND)
        with suppress(handrail.Paused):
            await winner.review("mail", {})
        with pytest.raises(handrail.AlreadyUsed, match="reported dispatched") as used:
            await pay([])
        async with approval:
            pass
        with pytest.raises(handrail.AlreadyUsed, match="one action"):
            await approval.__aenter__()

    assert not isinstance(used.value, handrail.AlreadyDone)
    assert (await desk.waiting()).node_id == "mail"


async def test_how_the_action_ended_reaches_the_review(desk):
    async def act(key, error=None, own_words=None):
        async with a_run(on_wait=desk.decide) as run:
            approval = await run.review("pay", REFUND, key=key)
            with suppress(Exception, asyncio.CancelledError):
                async with approval:
                    assert (await desk.read(approval.review)).outcome.status == "dispatched"
                    if own_words:
                        await approval.report(*own_words)
                    if error:
                        raise error
        outcome = (await desk.read(approval.review)).outcome
        return outcome.status, outcome.message

    assert await act("1") == ("succeeded", None)
    assert await act("2", ValueError("sk-secret")) == ("unknown", "ValueError")
    assert await act("3", TimeoutError()) == ("unknown", "TimeoutError")
    assert await act("4", asyncio.CancelledError()) == ("unknown", "CancelledError")
    assert await act("5", own_words=("failed", "Card declined")) == ("failed", "Card declined")
    assert await act("6", KeyError(), ("failed", "No card")) == ("failed", "No card")


async def test_a_report_that_is_refused_or_set_aside_is_logged_and_not_raised(
    desk, environment, token, caplog
):
    async with a_run(on_wait=desk.decide) as run, httpx2.AsyncClient(verify=False) as http:
        twice = await run.review("pay", REFUND, key="twice")
        async with twice:
            await twice.report("succeeded")
            await twice.report("failed")
        late = await run.review("pay", REFUND, key="late")
        async with late:
            await late.report("unknown")
            item = f"{environment['HANDRAIL_REVIEW_URL']}/api/review/items"
            await http.post(
                f"{item}/{late.review.node_exec_id}/settle",
                json={"status": "failed"},
                headers={"Authorization": f"Bearer {token('root', admin=True)}"},
            )
            await late.report("succeeded")

    assert f"{twice.review.node_exec_id} was not recorded as failed" in caplog.text
    assert "not recorded as succeeded: it was already settled as failed" in caplog.text
    assert late.review.late_report.status == "succeeded"


async def test_a_failed_run_shows_its_exceptions_class_and_not_its_text(desk):
    with pytest.raises(ValueError, match="sk-secret"):
        async with a_run() as run, run.step("plan"):
            raise ValueError("sk-secret")

    events = await desk.events("run", "FAILED")
    assert statuses(events, "plan") == ["RUNNING", "FAILED"]
    assert events[-1]["outputs"] == {"error": ["ValueError"]}
    assert "sk-secret" not in str(events)


async def test_steps_reach_watchers_before_the_calls_that_follow_them(desk):
    await desk.start("tools")
    async with a_run(on_wait=desk.decide) as run:
        for turn in "123":
            async with run.step(f"plan {turn}"):
                pass
            await run.call_tool("refund", REFUND, key=turn)

    steps = {e["node_exec_id"]: e["node_id"] for e in await desk.events("run") if "node_id" in e}
    assert list(steps.values()) == ["plan 1", "refund", "plan 2", "refund", "plan 3", "refund"]


async def test_a_run_may_keep_its_reviews_and_calls_however_it_ends(desk):
    await desk.start("tools")
    await paused_review(desk)
    with pytest.raises(ZeroDivisionError):
        async with a_run(keep_reviews=True, on_wait=lambda _: 1 / 0) as run:
            await run.call_tool("refund", REFUND)
    assert [review.node_id for review in await desk.pending()] == ["refund", "pay"]


async def test_a_run_cancelled_at_any_moment_leaves_no_review(desk):
    async def cancel_after(passes):
        running = asyncio.create_task(pay([], f"run-{passes}"))
        for _ in range(passes):
            await asyncio.sleep(0)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running

    for passes in (1, 2, 5, 15, 40, 100):
        await cancel_after(passes)
    running = asyncio.create_task(pay([], "late", on_wait=lambda _: running.cancel()))
    with pytest.raises(asyncio.CancelledError):
        await running

    assert await desk.pending() == []
    assert statuses(await desk.events("late", "TERMINATED")) == ["RUNNING", "REVIEW", "TERMINATED"]


async def test_an_anyio_cancellation_still_reports_and_withdraws(desk):
    await desk.decide(await paused_review(desk))
    with anyio.CancelScope() as scope:
        async with a_run(on_wait=lambda _: scope.cancel()) as run:
            approval = await run.review("pay", REFUND)
            async with approval:
                await run.review("mail", {})

    assert scope.cancelled_caught
    assert await desk.pending() == []
    assert (await desk.read(approval.review)).outcome.status == "unknown"


async def test_leaving_on_purpose_keeps_reviews_waiting(desk):
    with pytest.raises(handrail.Paused):
        await pay([], "timed", pause_after=0.05)
    with pytest.raises(ExceptionGroup):
        async with a_run("group", pause_after=0) as run, asyncio.TaskGroup() as group:
            group.create_task(run.review("pay", REFUND))
    with pytest.raises(SystemExit):
        await pay([], "exit", on_wait=lambda _: sys.exit(0))
    async with a_run("caught", pause_after=0) as run:
        with suppress(handrail.Paused):
            await run.review("pay", REFUND)

    waiting = {review.graph_exec_id for review in await desk.pending()}
    assert waiting == {"timed", "group", "exit", "caught"}


async def test_ctrl_c_withdraws_a_sync_runs_review(desk, launch):
    agent = await launch(sys.executable, "-c", WAITING_AGENT)
    review = await desk.waiting()
    os.kill(agent.pid, signal.SIGINT)
    await agent.wait()

    assert agent.log().strip().endswith("KeyboardInterrupt")
    assert (await desk.read(review)).resolution == "cancelled"
    await desk.events("run", until="TERMINATED")


async def test_after_a_crash_the_same_review_is_found_and_still_unused(desk, launch):
    crashed = await launch(sys.executable, "-c", WAITING_AGENT)
    await desk.events("run", "REVIEW")
    await crashed.kill()
    await desk.decide()

    async with a_run(pause_after=0) as run:
        assert (await run.review("pay", {"amount": 100})).data == {"amount": 100}


async def test_only_an_action_that_began_and_was_never_reported_becomes_unknown(desk, database_url):
    async with a_run(on_wait=desk.decide) as run:
        taken, begun = await run.review("pay", REFUND), await run.review("mail", {})
        await begun.__aenter__()
    sql = await asyncpg.connect(database_url)
    await sql.execute("UPDATE handrail_review.reviews SET updated_at = now() - interval '15 min'")
    await sql.close()

    unknown = [(await desk.read(each.review)).outcome_unknown for each in (taken, begun)]
    assert unknown == [False, True]


async def test_waits_ride_out_a_restart_of_the_services(desk):
    await desk.start("tools")
    async with a_run() as run:
        asking = asyncio.create_task(run.review("pay", REFUND))
        calling = asyncio.create_task(run.call_tool("refund", REFUND))

        async def both_wait():
            return len(await desk.pending()) == 2

        await eventually(both_wait)
        await desk.stop("review", "tools")
        await desk.start("review", "tools")
        for review in await desk.pending():
            await desk.decide(review)

        assert (await asking).data == (await calling).data == REFUND
    async with a_run() as run:
        assert (await run.call_tool("refund", REFUND)).data == REFUND
    assert desk.refunds() == [100]


async def test_a_failed_run_withdraws_its_tool_call(desk):
    await desk.start("tools")
    with pytest.raises(ZeroDivisionError):
        async with a_run(on_wait=lambda _: 1 / 0) as run:
            await run.call_tool("refund", REFUND)

    assert await desk.pending() == []
    async with a_run() as run:
        assert (await run.call_tool("refund", REFUND)).type == "cancelled"
        assert (await run.call_tool("refund", {"amount": -1}, key="bad")).type == "error"
    assert desk.refunds() == []


async def test_reviews_are_told_apart_by_user_run_name_and_key(desk):
    ids = set()
    for user, run_id, name, key in ["aaaa", "baaa", "abaa", "aaba", "aaab", "aaaa"]:
        with pytest.raises(handrail.Paused) as paused:
            async with handrail.AsyncRun("desk", user_id=user, run_id=run_id, pause_after=0) as run:
                await run.review(name, REFUND, key=key)
        ids.add(paused.value.review_id)
    assert len(ids) == 5


async def test_a_misused_run_says_what_is_wrong(desk):
    await paused_review(desk)
    async with a_run() as run:
        with pytest.raises(ApiError, match="give a new `key`"):
            await run.review("pay", EDITED)
        with pytest.raises(InvalidData, match="NaN"):
            await run.review("pay", {"amount": float("nan")})
        with pytest.raises(InvalidData, match="expires_in"):
            await run.review("pay", REFUND, expires_in=-1)
        with pytest.raises(TypeError, match="editible"):
            await run.review("pay", REFUND, editible=True)
    with pytest.raises(handrail.HandrailError, match="inside its `with` block"):
        await run.review("pay", REFUND)
    with pytest.raises(handrail.HandrailError, match="opened once"):
        await run.__aenter__()


@pytest.mark.integration
async def test_an_outage_past_the_limit_is_raised_and_cleanup_is_bounded(keys, monkeypatch, caplog):
    monkeypatch.setenv("HANDRAIL_REVIEW_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("HANDRAIL_AMQP_URL", f"amqp://127.0.0.1:{free_port()}")
    monkeypatch.setenv("HANDRAIL_OUTAGE_SECONDS", "0.1")
    with pytest.raises(Unavailable, match="The review service"):
        await pay([])
    with pytest.raises(Unavailable, match="RabbitMQ"):
        async with a_run():
            pass

    caplog.clear()
    monkeypatch.setenv("HANDRAIL_OUTAGE_SECONDS", "3600")
    monkeypatch.setenv("HANDRAIL_CLEANUP_SECONDS", "0.1")
    with pytest.raises(KeyError):
        async with a_run():
            raise KeyError
    assert "may still have reviews" in caplog.text
    assert "could not send its last events" in caplog.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"run_id": 7}, "run_id must be a string"),
        ({"run_id": "x" * 201}, "run_id: An id must be 1 to 200 bytes"),
        ({"groups": "finance"}, "groups must be a list"),
        ({"pause_after": -1}, "pause_after"),
        ({"inputs": object()}, "Not representable as JSON"),
    ],
)
def test_a_bad_argument_is_named(options, cause):
    with pytest.raises(InvalidData, match=cause):
        handrail.Run("desk", user_id=OWNER, **options)


def test_a_missing_or_bad_setting_is_named(monkeypatch):
    with pytest.raises(ConfigurationError, match="HANDRAIL_AMQP_URL is not set"):
        handrail.Run("desk", user_id=OWNER).__enter__()
    monkeypatch.setenv("HANDRAIL_OUTAGE_SECONDS", "soon")
    with pytest.raises(ConfigurationError, match="HANDRAIL_OUTAGE_SECONDS"):
        handrail.Run("desk", user_id=OWNER)


async def test_importing_handrail_loads_no_library_and_using_it_no_server(run):
    script = """
import sys, handrail
assert not {"pydantic", "aio_pika", "httpx2"} & sys.modules.keys()
from handrail import *
print(*sys.modules)
"""
    loaded = set((await run(sys.executable, "-c", script)).stdout.split())
    assert "handrail.runs.sync_run" in loaded
    assert not loaded & {"starlette", "uvicorn", "sqlalchemy", "asyncpg", "langchain", "agents"}
    assert not loaded & {"aiohttp", "httpx2"}, "a request loads what it needs"
