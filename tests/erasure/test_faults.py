"""An erasure outlasts a crash and an outage, and says what it waits for and what is left."""

from datetime import UTC, datetime

from handrail import broker
from handrail.errors import Unavailable
from handrail_review.erasure.erasure import ERASED_AT_ONCE
from handrail_review.erasure.storage.leases import LEASE
from handrail_review.tool_link import ToolLink
from tests.erasure.office import kinds_left
from tests.erasure.searching import found_in_tables, mark
from tests.harness import eventually, free_port
from tests.keys_and_stops.company import SERVICE

ALLOW = '[[policy]]\nname = "all"\nnodes = ["mail"]\naction = "allow"'
COPY_THE_REVIEW = """
    INSERT INTO reviews SELECT copy.* FROM reviews, generate_series(1, $1) AS n,
        json_populate_record(reviews, json_build_object('node_exec_id', n, 'position', n + 1)) copy
"""


async def test_another_replica_goes_on_after_a_crash_in_mid_batch(office, spawn, sql):
    first = await spawn("review", office.config(ALLOW))
    await office.ask(SERVICE, "first", input_data=mark("payload"))
    await sql.execute(COPY_THE_REVIEW, ERASED_AT_ONCE)
    await sql.execute("SELECT setval('reviews_position_seq', max(position)) FROM reviews")
    await office.ask(SERVICE, "last", input_data=mark("payload"))
    async with sql.transaction():
        await sql.execute("SELECT FROM reviews ORDER BY position DESC LIMIT 1 FOR UPDATE")
        erasure = await office.begin(user_id="alice")
        waits = "SELECT count(*) FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
        await eventually(lambda: sql.fetchval(waits))
        halfway = await office.erasure(erasure)
        assert (halfway["status"], halfway["erased"]["reviews"]) == ("running", ERASED_AT_ONCE)
        assert (await office.ask(SERVICE, user_id="bob"))["decision"]["should_proceed"]
        await first.kill()

    await sql.execute("UPDATE erasures SET due_at = due_at - $1::interval", LEASE)
    second = office.at(review=None)
    await second.start("review")
    assert (await second.until_done(erasure))["erased"]["reviews"] == ERASED_AT_ONCE + 2
    assert await found_in_tables(sql) == {}


async def test_it_waits_for_a_runner_that_is_down_and_survives_a_lost_answer(
    office, sql, monkeypatch
):
    await office.start_both()
    await office.call(SERVICE, "send", {"text": mark("unreviewed")})
    await office.ask(SERVICE, "mail", input_data=mark("payload"))
    await eventually(lambda: sql.fetchval("SELECT count(*) FROM runner_contact"))
    await office.shut("tools")

    erasure = await office.begin(user_id="alice")
    waiting = await office.until_waiting_for(erasure, "the tool runner at")
    assert (waiting["erased"]["reviews"], waiting["remaining"]) == (1, [])

    lost, erase = [], ToolLink.erase

    async def lose_the_first_answer(link, calls):
        if (answer := await erase(link, calls)).ids and not lost:
            lost.append(answer)
            raise Unavailable("The tool runner", "the connection broke")
        return answer

    monkeypatch.setattr(ToolLink, "erase", lose_the_first_answer)
    await office.start("tools")
    done = await office.until_done(erasure)
    assert (len(lost), done["erased"]["calls"], kinds_left(done)) == (1, 1, ["stream"])
    assert await found_in_tables(sql) == {}


async def test_a_call_whose_approval_was_erased_while_the_runner_was_down_never_runs(
    office, monkeypatch
):
    await office.start_both()
    id = await office.refund(SERVICE)
    await office.shut("tools")
    await office.approve(id)
    erasure = await office.begin(node_exec_id=id)
    await office.until_waiting_for(erasure, "the tool runner at")

    async def is_out_of_reach(link, calls):
        raise Unavailable("The tool runner", "no route")

    with monkeypatch.context() as patch:
        patch.setattr(ToolLink, "erase", is_out_of_reach)
        await office.start("tools", review_recheck_interval="1s")
        assert await office.ending(id) == "cancelled"
    assert (await office.until_done(erasure))["erased"]["calls"] == 1
    assert office.effects("refund") == []


async def test_it_waits_for_rabbitmq_and_leaves_nothing_in_an_outbox(office, sql):
    await office.start_both(amqp_url=f"amqp://127.0.0.1:{free_port()}/")
    await office.ask(SERVICE, "mail", input_data=mark("payload"))
    await office.call(SERVICE, "send", {"text": mark("unreviewed")})
    before = await found_in_tables(sql)
    assert before["handrail_review.outbox.body"] == {"payload"}
    assert before["handrail_tools.outbox.body"] == {"unreviewed", "sent"}

    erasure = await office.begin(user_id="alice")
    await office.until_waiting_for(erasure, "to send its events to RabbitMQ")
    assert "payload" not in set().union(*(await found_in_tables(sql)).values())

    for name in ("tools", "review"):
        await office.shut(name)
    await office.start_both()
    await office.until_done(erasure)
    await office.until_recorded()
    assert await found_in_tables(sql) == {}


async def test_earlier_events_stay_out_when_the_stream_is_read_again(office, sql, amqp_url):
    await office.start("review")
    began = datetime.now(UTC).isoformat()
    await office.step("old", input_data={"a": mark("step")})
    await office.step("single", "bobs", "bob", input_data={"a": mark("single")})
    await office.step("other", "bobs", "bob")
    await office.until_recorded()
    assert (await office.erase(node_exec_id="single"))["erased"]["steps"] == 1
    erasure = await office.erase(user_id="alice")
    assert (erasure["erased"]["steps"], kinds_left(erasure)) == (1, ["stream", "tool_runner"])
    await office.step("began-before", add_time=began, input_data={"a": mark("late")})
    await office.step("new", "next")

    await office.shut("review")
    await sql.execute("TRUNCATE recorded_steps, recorded_runs; UPDATE recorder SET progress = NULL")
    await office.start("review")
    await office.until_recorded()
    steps = await sql.fetch("SELECT node_exec_id FROM recorded_steps WHERE user_id <> 'fence'")
    assert {id for (id,) in steps} == {"other", "new"}

    await office.shut("review")
    await eventually(lambda: sql.fetchval("SELECT now() > max(finished_at) + '1 s' FROM erasures"))
    async with await broker.connect([amqp_url]) as connection:
        await (await connection.channel()).queue_delete(broker.EVENTS_STREAM)
    await office.start("review")

    async def no_longer_names_the_stream():
        return kinds_left(await office.erasure(erasure)) == ["tool_runner"]

    await eventually(no_longer_names_the_stream)
