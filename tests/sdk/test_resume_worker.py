import asyncio
import sys
import threading
from contextlib import asynccontextmanager, suppress

import pytest

import handrail
from handrail import broker
from handrail.models import ResumeMessage
from tests.harness import eventually
from tests.sdk.desk import EDITED, OWNER, REFUND


@pytest.fixture
async def send(amqp_url, monkeypatch):
    monkeypatch.setenv("HANDRAIL_AMQP_URL", amqp_url)
    publisher = broker.Publisher([amqp_url])

    async def send(*runs):
        for run in runs:
            if isinstance(run, str):
                ids = {"user_id": OWNER, "graph_id": "desk", "node_exec_id": "review"}
                message = ResumeMessage(
                    **ids, graph_exec_id=run, graph_version=1, status="APPROVED", waiting=0
                )
                run = message.model_dump_json().encode()
            await publisher.publish_resume("desk", run)

    yield send
    await publisher.close()


@asynccontextmanager
async def working(handler):
    serving = asyncio.create_task(handrail.ResumeWorker("desk", handler).serve())
    try:
        yield serving
    finally:
        serving.cancel()
        with suppress(asyncio.CancelledError):
            await serving


async def test_an_executor_exits_at_each_review_and_the_worker_finishes_its_run(desk):
    done = []

    def agent(run_id):
        with handrail.Run("desk", user_id=OWNER, run_id=run_id, resume_queue="desk") as run:
            for name in ("pay", "mail"):
                with suppress(handrail.AlreadyDone), run.review(name, REFUND, editable=True) as ok:
                    done.append((name, ok))

    with pytest.raises(handrail.Paused):
        await asyncio.to_thread(agent, "run")
    await desk.decide(reviewed_data=EDITED)
    async with working(lambda resume: agent(resume.graph_exec_id)):
        await desk.decide()
        await desk.events("run")

    assert done == [("pay", EDITED), ("mail", REFUND)]


async def test_sync_handlers_run_as_many_at_once_as_the_setting_says(send, monkeypatch):
    monkeypatch.setenv("HANDRAIL_RESUME_CONCURRENCY", "33")  # One more than asyncio's most.
    together, met = threading.Barrier(33, timeout=30), []
    await send(*map(str, range(33)))
    async with working(lambda _: met.append(together.wait())):
        await eventually(lambda: len(met) == 33)


async def test_a_failure_is_tried_again_and_holds_up_nothing(send, monkeypatch, caplog):
    monkeypatch.setenv("HANDRAIL_RESUME_CONCURRENCY", "1")
    seen = []

    async def handler(resume):
        seen.append(resume.graph_exec_id)
        if resume.graph_exec_id == "paused":
            raise handrail.Paused
        if resume.graph_exec_id == "broken":
            raise RuntimeError("No database")

    await send("broken", b"not JSON", "paused", "fine")
    async with working(handler):
        await eventually(lambda: seen.count("broken") >= 3 and "fine" in seen)

    assert seen[:3] == ["broken", "paused", "fine"]
    assert (seen.count("paused"), seen.count("fine")) == (1, 1)
    assert "No database" in caplog.text
    assert "not a resume message" in caplog.text
    again = []
    await send("last")
    async with working(lambda resume: again.append(resume.graph_exec_id)):
        await eventually(lambda: {"broken", "last"} <= set(again))
    assert sorted(again) == ["broken", "last"]


async def test_a_message_outlives_the_brokers_limit_on_redeliveries(send, amqp_url, monkeypatch):
    monkeypatch.setattr("handrail.runs.resumes.handling._LONGEST_RETRY_SECONDS", 0.001)
    async with await broker.connect([amqp_url]) as connection:
        arguments = {"x-queue-type": "quorum", "x-delivery-limit": 20}
        channel = await connection.channel()
        await channel.declare_queue("handrail.resume.desk", durable=True, arguments=arguments)
    seen = []

    async def handler(resume):
        seen.append(resume.graph_exec_id)
        if len(seen) < 30:
            raise RuntimeError("No database")

    await send("run")
    async with working(handler):
        await eventually(lambda: len(seen) == 30)


async def test_any_client_may_declare_the_queue_and_put_a_message_back_often(send, amqp_url):
    await send("run")
    async with await broker.connect([amqp_url]) as connection:
        channel = await connection.channel()
        queue = await channel.declare_queue(
            "handrail.resume.desk", durable=True, arguments={"x-queue-type": "quorum"}
        )
        for _ in range(30):
            message = await eventually(lambda: queue.get(fail=False))
            await message.reject(requeue=True)
    assert message.headers["x-delivery-count"] == 29


async def test_handlers_run_side_by_side_up_to_the_limit_but_one_to_a_run(send, monkeypatch):
    monkeypatch.setenv("HANDRAIL_RESUME_CONCURRENCY", "3")
    started, go_on = [], asyncio.Event()

    async def handler(resume):
        started.append((resume.graph_exec_id, go_on.is_set()))
        await go_on.wait()

    await send("a", "a", "b", "c")
    async with working(handler):
        await eventually(lambda: len(started) >= 2)
        await send("d")
        go_on.set()
        await eventually(lambda: len(started) == 5)

    assert [run for run, released in started if not released] == ["a", "b"]


async def test_the_worker_comes_back_after_a_cut_and_after_its_queue_is_deleted(
    send, amqp_url, proxy, monkeypatch
):
    link = await proxy(amqp_url)
    monkeypatch.setenv("HANDRAIL_AMQP_URL", link.url)
    seen = []

    async def handler(resume):
        seen.append(resume.graph_exec_id)
        if seen == ["cut"]:
            link.cut()

    async with working(handler):
        await send("cut")
        await eventually(lambda: seen == ["cut", "cut"])
        connection = await broker.connect([amqp_url])
        await (await connection.channel()).queue_delete("handrail.resume.desk")
        await broker.declare_resume_queue(connection, "desk")
        await connection.close()
        await send("later")
        await eventually(lambda: "later" in seen)


async def test_a_handler_that_outlasts_the_drain_keeps_its_review_and_its_message(
    desk, send, monkeypatch
):
    monkeypatch.setenv("HANDRAIL_RESUME_DRAIN_SECONDS", "0.05")

    async def handler(resume):
        async with handrail.AsyncRun("desk", user_id=OWNER, run_id=resume.graph_exec_id) as run:
            await run.review("pay", REFUND)

    await send("run")
    async with working(handler):
        review = await desk.waiting()

    assert (await desk.read(review)).status == "WAITING"
    again = []
    async with working(again.append):
        assert (await eventually(lambda: again))[0].graph_exec_id == "run"


@pytest.mark.parametrize("how", ["raises", "times out"])
async def test_a_handler_that_will_be_tried_again_withdraws_nothing(desk, send, how):
    tries = []

    async def handler(resume):
        tries.append(resume)
        run = handrail.AsyncRun("desk", user_id=OWNER, run_id="run", pause_after=0)
        async with asyncio.timeout(None) as limit, run:
            with suppress(handrail.Paused):
                await run.review("mail", {})
            if len(tries) == 1 and how == "times out":
                limit.reschedule(0)
                await asyncio.Event().wait()
            if len(tries) == 1:
                raise ConnectionError

    await send("run")
    async with working(handler):
        await eventually(lambda: len(tries) == 2)
    assert [review.node_id for review in await desk.pending()] == ["mail"]


async def test_a_handler_that_is_rejected_withdraws_what_it_waits_for(desk):
    def agent(*_):
        with handrail.Run("desk", user_id=OWNER, run_id="run", resume_queue="desk") as run:
            for name in ("mail", "pay"):
                with suppress(handrail.Paused):
                    run.review(name, {})

    await asyncio.to_thread(agent)
    pay, mail = await desk.pending()
    await desk.decide(pay, approved=False)
    async with working(agent):
        await desk.events("run", "TERMINATED")
    assert "another of its reviews was not approved" in (await desk.read(mail)).review_message


async def test_a_handler_whose_message_the_broker_takes_back_goes_on_and_answers_for_it(
    send, amqp_url, proxy, monkeypatch
):
    link = await proxy(amqp_url)
    monkeypatch.setenv("HANDRAIL_AMQP_URL", link.url)
    seen, go_on = [], asyncio.Event()

    async def handler(resume):
        seen.append(resume.graph_exec_id)
        if resume.graph_exec_id == "slow":
            await go_on.wait()

    await send("slow")
    async with working(handler):
        await eventually(lambda: seen)
        for marker in ("once", "twice"):
            link.cut()
            await send(marker)
            await eventually(lambda marker=marker: marker in seen)
        go_on.set()
    await send("last")
    async with working(handler):
        await eventually(lambda: "last" in seen)
    assert seen.count("slow") == 1


async def test_sigterm_lets_a_handler_finish(send, launch):
    script = """
import asyncio, os, signal, handrail
async def handler(resume):
    os.kill(os.getpid(), signal.SIGTERM)
    await asyncio.sleep(0.1)
    print("finished", resume.graph_exec_id)
handrail.ResumeWorker("desk", handler).run()
"""
    await send("run")
    worker = await launch(sys.executable, "-c", script)

    assert await worker.wait() == 0
    assert worker.log() == "finished run\n"
