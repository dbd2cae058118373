"""The recorder when it is killed or frozen, when the stream fails, and as its rows expire."""

import asyncio
import itertools
import json
import os
import signal
import time
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import urlsplit

import rstream

from handrail import broker
from handrail.subscriber import Gap, Subscriber
from handrail_review.runs.jobs.intake import Intake
from handrail_review.runs.storage.lease import LEASE
from handrail_review.runs.storage.pruning import AT_ONCE
from handrail_service.process import background
from handrail_service.stream import Broker, Follower
from handrail_service.stream.markers import Epoch, Marker
from history_desk import History, run_event, statuses, step_event
from review_desk import REFUNDS
from tests.harness import eventually, free_port

LAG = "handrail_recorder_lag_seconds"
AGED = "SET updated_at = now() - interval '8 days'"


async def is_gone(history, run):
    return run not in await history.ids()


async def test_a_socket_continues_a_snapshot_with_no_gap_across_a_killed_recorder(
    spawn, open_desk, token, sql
):
    recorder, gateway = await asyncio.gather(spawn("review"), spawn("gateway"))
    await History(await open_desk(running=recorder.url)).record(step_event("0"))
    history, numbers = History(await open_desk()), itertools.count(1)

    async def keep_sending():
        for number in numbers:
            await history.send(step_event(str(number), event_id=str(number)))
            await asyncio.sleep(0.02)

    async def continue_a_snapshot():
        snapshot = await history.open(limit=1000)
        seen = [int(step["node_exec_id"]) for step in snapshot["steps"]]
        async with Subscriber(token(), gateway.ws_url) as subscriber:
            await subscriber.subscribe_run("run", since=snapshot["cursor"])
            goal = len(seen) + 20
            async for item in subscriber:
                assert not isinstance(item, Gap)
                seen.append(int(item.data["node_exec_id"]))
                if len(seen) == goal:
                    break
        assert (seen, snapshot["complete"]) == (list(range(goal)), True)

    sending = asyncio.create_task(keep_sending())
    await continue_a_snapshot()
    await continue_a_snapshot()
    await recorder.kill()
    await continue_a_snapshot()
    await sql.execute("UPDATE recorder SET leased_until = leased_until - $1::interval", LEASE)
    await history.record()
    await continue_a_snapshot()
    assert not sending.done()
    sending.cancel()


async def test_a_recorder_that_thaws_writes_nothing_stale(spawn, open_desk, sql):
    frozen = await spawn("review")
    first = History(await open_desk(running=frozen.url))
    await first.record(step_event(event_id="1"))
    await first.send(step_event(status="QUEUED"))

    os.kill(frozen.pid, signal.SIGSTOP)
    try:
        history = History(await open_desk())
        await sql.execute("UPDATE recorder SET leased_until = now()")
        await history.record(step_event(status="COMPLETED"), step_event(event_id="1"))
        version = await sql.fetchval("SELECT xmin FROM recorded_steps")
    finally:
        os.kill(frozen.pid, signal.SIGCONT)
    await eventually(lambda: "recorder_replaced" in frozen.log())

    assert statuses(await history.open()) == [("s1", "COMPLETED")]
    assert await sql.fetchval("SELECT xmin FROM recorded_steps") == version


async def test_a_recorder_goes_on_although_its_reader_swallowed_a_cancellation(
    open_desk, sql, monkeypatch
):
    follow, began = Follower.follow, asyncio.Event()

    async def follow_deafly_at_first(follower):
        if isinstance(follower._sink, Intake) and not began.is_set():
            began.set()
            with suppress(asyncio.CancelledError):
                await follow(follower)
        await follow(follower)

    monkeypatch.setattr(Follower, "follow", follow_deafly_at_first)
    monkeypatch.setattr(background, "SECONDS_TO_STOP", 0.5)
    history = History(await open_desk())
    await history.record(step_event("before"))
    await sql.execute("UPDATE recorder SET token = 'another', leased_until = now()")
    await history.record(step_event("after"))
    assert [step["node_exec_id"] for step in (await history.open())["steps"]] == ["before", "after"]


async def test_runs_that_a_gap_may_have_touched_are_not_complete(open_desk, serve, amqp_url):
    history = History(await open_desk())
    before = datetime.now(UTC).isoformat()
    await history.record(
        *(run_event(run=run) for run in ("open", "ends later")),
        *(run_event("COMPLETED", run) for run in ("over", "starts again")),
    )
    await serve.stop(history.desk.url)
    async with await broker.connect([amqp_url]) as connection:
        await (await connection.channel()).queue_delete(broker.EVENTS_STREAM)
    unrecorded = await open_desk(REFUNDS, run_retention=0)
    await unrecorded.refund("allowed at once", 0.5, graph_exec_id="resumed")

    history = History(await open_desk())
    await history.record()
    await history.record(
        run_event("COMPLETED", "ends later"),
        run_event(run="starts again"),
        run_event(run="began unseen", started_at=before),
        step_event(run="only a step"),
        run_event(run="resumed"),
        run_event(run="new", started_at=datetime.now(UTC).isoformat()),
    )

    complete = {run: (await history.open(run))["complete"] for run in await history.ids()}
    assert len(complete) == 8
    assert {run for run in complete if complete[run]} == {"over", "new"}


async def test_a_compressed_batch_of_one_that_amqp_leaves_out_is_a_known_gap(
    open_desk, environment, stream_url
):
    del environment["HANDRAIL_STREAM_URL"]
    history = History(await open_desk())
    await history.record(run_event())
    assert (await history.open())["complete"]

    url, confirmed = urlsplit(stream_url), asyncio.Event()
    login = {"username": url.username, "password": url.password, "vhost": url.path[1:]}
    async with rstream.Producer(url.hostname, url.port, **login) as producer:
        batch = [rstream.AMQPMessage(body=json.dumps(step_event()).encode())]
        await producer.send_sub_entry(
            broker.EVENTS_STREAM,
            batch,
            rstream.CompressionType.Gzip,
            on_publish_confirm=lambda _: confirmed.set(),
        )
        await confirmed.wait()
    await history.record()

    assert not (await history.open())["complete"]


async def test_a_new_name_for_the_stream_is_no_gap(desk, amqp_url):
    history = History(desk)
    await history.record(run_event())
    # As a gateway does that has found no name in the part of the stream that it reads.
    async with Broker([amqp_url], []).open_log() as stream:
        first = Marker("a" * 16, time.time())
        name = Epoch(await stream.find_end(first), first.id)
        await stream.write(Marker("b" * 16, time.time(), name, after=first.id))

    await history.record(step_event())

    snapshot = await history.open()
    assert (snapshot["cursor"].partition(".")[0], snapshot["complete"]) == (name.id, True)


async def test_what_is_past_its_retention_goes_and_what_is_left_says_so(open_desk, sql):
    began = {"start_time": "2020-01-01T00:00:00Z"}
    old = [step_event(f"s{n}", run="old", **began) for n in range(AT_ONCE + 1)]
    await History(await open_desk()).record(*old, step_event(**began), step_event("recent"))
    await sql.execute(f"UPDATE recorded_steps {AGED} WHERE node_exec_id <> 'recent'")
    await sql.execute(f"UPDATE recorded_runs {AGED} WHERE graph_exec_id = 'old'")

    history = History(await open_desk())
    await eventually(lambda: is_gone(history, "old"))

    snapshot = await history.open()
    assert (statuses(snapshot), snapshot["complete"]) == ([("recent", "RUNNING")], False)
    assert await sql.fetchval("SELECT count(*) FROM recorded_steps") == 1
    await history.record(run_event("COMPLETED", "old", started_at="2020-01-01T00:00:00Z"))
    assert (await history.open("old"))["complete"] is False


async def test_a_retention_of_zero_records_nothing_and_removes_only_what_has_expired(
    open_desk, serve, sql
):
    history = History(await open_desk())
    await history.record(run_event(), run_event(run="old", started_at="2020-01-01T00:00:00Z"))
    await serve.stop(history.desk.url)
    await sql.execute(f"UPDATE recorded_runs {AGED} WHERE graph_exec_id = 'old'")

    history = History(await open_desk(run_retention=0))
    await history.send(step_event())

    await eventually(lambda: is_gone(history, "old"))
    assert (await history.open())["steps"] == []
    assert await sql.fetchval("SELECT token FROM recorder") is None
    assert await history.desk.metric(LAG) == 0


async def test_a_replica_that_cannot_read_the_stream_is_ready_and_lets_another_record(
    spawn, open_desk, sql
):
    await sql.execute("UPDATE recorder SET recorded_until = now() - interval '1 hour'")
    deaf = await spawn("review", HANDRAIL_STREAM_URL=f"rabbitmq-stream://127.0.0.1:{free_port()}/")
    desk = await open_desk(running=deaf.url)
    await eventually(lambda: "recorder_paused" in deaf.log())
    assert await desk.metric(LAG) >= 3600

    await History(await open_desk()).record(run_event())

    assert await desk.metric(LAG) < 3600
    assert (await desk.http.get(f"{deaf.url}/readyz")).status_code == 200
    assert deaf.log().count("HANDRAIL_STREAM_URL") == 1


async def test_a_database_that_holds_the_recorder_up_holds_up_no_decision(desk, open_sql):
    history, blocker = History(desk), await open_sql()
    await history.record()
    bulk = {"bulk": "x" * 100_000}

    async with blocker.transaction():
        await blocker.execute("LOCK recorded_steps")
        for part in range(3):
            await history.send(*(step_event(f"{part}.{n}", input_data=bulk) for n in range(30)))
        await desk.request(graph_exec_id="other")
        assert (await desk.vote("alice"))["status"] == "APPROVED"

    await history.record()
    assert (
        await blocker.fetchval("SELECT count(*) FROM recorded_steps WHERE graph_exec_id = 'run'")
        == 90
    )
