"""What the history keeps of the stream."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from handrail import broker
from handrail.models import RunSnapshot
from handrail_review.runs.events import entry_of
from handrail_review.runs.storage.reading import MAX_PAGE_BYTES
from history_desk import History, run_event, statuses, step_event
from tests.harness import eventually


@pytest.fixture
def history(desk):
    return History(desk)


@pytest.fixture
def both_ways(history, sql):
    """The recorder folds what arrives together, and must give the same result as it does apart."""

    async def record_apart(*events):
        for event in events:
            await history.record(event)

    async def both_ways():
        print("In one batch")
        yield history.record
        for table in ("recorded_steps", "recorded_runs", "recorded_identities"):
            await sql.execute(f"DELETE FROM {table}")
        print("Apart")
        yield record_apart

    return both_ways()


async def test_it_keeps_the_latest_event_of_each_in_the_order_that_they_began(history, both_ways):
    data = {"z": [10**30], "a": ["\0é"]}
    async for record in both_ways:
        await record(
            run_event(inputs={"q": 1}),
            step_event("z"),
            step_event("a"),
            step_event("z", "COMPLETED", output_data=data, mine=1),
            run_event("FAILED", outputs={"error": ["no"]}),
        )

        snapshot = await history.open()
        assert statuses(snapshot) == [("z", "COMPLETED"), ("a", "RUNNING")]
        first, run = snapshot["steps"][0], RunSnapshot.model_validate(snapshot).run
        assert (json.dumps(first["output_data"]), first["mine"]) == (json.dumps(data), 1)
        assert (run.status, run.agent, run.outputs) == ("FAILED", "graph", {"error": ["no"]})
        assert (snapshot["complete"], snapshot["next_cursor"]) == (True, None)


async def test_steps_are_in_the_order_of_their_start_and_not_of_their_arrival(history, both_ways):
    def at(second):
        return f"2026-03-01T00:00:0{second}Z"

    async for record in both_ways:
        await record(
            step_event("call", graph_id="chat", add_time=at(2), start_time=at(7)),
            step_event("timeless"),
            step_event("short", start_time=at(1)),
            *(step_event(name, start_time=at(3)) for name in ("tied z", "tied a")),
            step_event("reviewed", start_time=at(9)),
            step_event("short", "COMPLETED", start_time=at(8)),
            step_event("last", start_time=at(5)),
            step_event("reviewed", add_time=at(4)),
        )

        order = [name for name, _ in statuses(await history.open())]
        assert order == ["short", "call", "timeless", "tied z", "tied a", "reviewed", "last"]


async def test_a_run_is_in_review_while_a_review_waits_whatever_its_agent_says(history, desk):
    await desk.request("waits")
    await history.record(run_event("COMPLETED"), run_event("COMPLETED", "other"))
    await history.record(run_event("COMPLETED", user_id="bob"))

    for who in ("service", "alice"):
        assert (await history.open(who=who, user_id="alice"))["run"]["status"] == "REVIEW"
        assert [run["status"] for run in await history.runs(who, status="REVIEW")] == ["REVIEW"]
        assert await history.ids(who, status="COMPLETED", user_id="alice") == ["other"]
    assert (await history.open(who="bob"))["run"]["status"] == "COMPLETED"

    await desk.vote("alice", "waits", approved=False)
    assert await history.ids(status="REVIEW") == []
    assert (await history.open(who="alice"))["run"]["status"] == "COMPLETED"


async def test_a_runs_outcome_is_unknown_until_it_is_settled(open_desk, environment, handrail):
    desk = await open_desk(at=environment["HANDRAIL_REVIEW_URL"])
    history = History(desk)

    def call(status, operation_status):
        return step_event("c", status, "calls", graph_id="chat", operation_status=operation_status)

    async def unknown():
        return {run["graph_exec_id"] for run in await history.runs() if run["outcome_unknown"]}

    await desk.request("wire")
    await desk.vote("alice", "wire")
    await desk.call("service", "POST", "/items/wire/outcome", {"status": "unknown"})
    await history.record(
        *(run_event("COMPLETED", run) for run in ("run", "calls", "fine")),
        call("FAILED", "unknown"),
    )
    assert await unknown() == {"run", "calls"}
    assert (await history.open("calls"))["run"]["outcome_unknown"] is True
    assert (await handrail("runs", "list", "--user", "alice")).stdout.count("Outcome unknown") == 2

    await desk.call("root", "POST", "/items/wire/settle", {"status": "failed", "message": "No"})
    await history.record(call("COMPLETED", "succeeded"))
    assert await unknown() == set()


async def test_a_repeat_is_dropped(history, both_ways):
    began = step_event(event_id="1")
    async for record in both_ways:
        await record(
            began,
            step_event(status="COMPLETED", event_id="2"),
            began,
            step_event("other", event_id="2"),
            step_event("bobs", user_id="bob", event_id="2"),
        )

        assert statuses(await history.open(user_id="alice")) == [("s1", "COMPLETED")]
        assert statuses(await history.open(user_id="bob")) == [("bobs", "RUNNING")]


@pytest.mark.parametrize("window", [{"replay_window": "500ms"}, {"max_replay_bytes": 100}])
async def test_an_id_may_be_used_again_once_it_has_left_the_window(open_desk, sql, window):
    history = History(await open_desk(**window))
    await history.record(step_event("first", event_id="1"), run_event())

    async def is_forgotten():
        return not await sql.fetchval("SELECT count(*) FROM recorded_identities")

    await eventually(is_forgotten)
    await history.record(step_event("second", event_id="1"))

    assert statuses(await history.open()) == [("first", "RUNNING"), ("second", "RUNNING")]


def test_secrets_are_never_recorded():
    secrets = {"credential_inputs": {"key": "hunter2"}, "share_token": "hunter2"}
    for event in (run_event(started_at=None), step_event(add_time=None, start_time=None)):
        body = entry_of(event | secrets).body
        assert (b"alice" in body, b"hunter2" in body) == (True, False)


async def test_what_any_publisher_sends_is_recorded_or_skipped(history, amqp_url):
    odd = [
        step_event("no agent"),
        step_event("bad agent", agent="\0", start_time="0001-01-01T00:00:00+23:00"),
        step_event("invalid", status="DONE"),
        run_event(run="old", started_at="0001-01-01T00:00:00+23:00"),
        run_event(run="future", started_at="9999-12-31T23:59:59-23:00"),
        step_event("call", run="session", graph_id="chat", add_time=1700000000),
        {"event_type": "notification", "payload": {"type": "review", "node_exec_id": "\0"}},
    ]
    publisher = broker.Publisher([amqp_url])
    lines = [json.dumps(event, separators=(",", ":")).encode() for event in odd]
    await publisher.publish_events("alice", [b"\xff", *lines])
    await publisher.close()
    await history.record()

    assert statuses(await history.open()) == [("no agent", "RUNNING"), ("bad agent", "RUNNING")]
    agents = {run["graph_exec_id"]: run["agent"] for run in await history.runs()}
    assert agents == {"run": "graph", "old": "graph", "future": "graph", "session": None}


async def test_one_agents_event_never_replaces_anothers(history):
    mine, theirs = await history.key("mine"), await history.key("theirs")
    await history.send(run_event(event_id="1"), step_event(event_id="2"), who=mine)
    failed = run_event("FAILED", event_id="1"), step_event(status="FAILED", event_id="2")
    await history.record(*failed, who=theirs)

    whole = await history.open(who="alice")
    assert (whole["run"]["agent"], whole["run"]["status"]) == ("mine", "RUNNING")
    assert statuses(whole) == [("s1", "RUNNING"), ("s1", "FAILED")]
    assert statuses(await history.open(who=mine)) == [("s1", "RUNNING")]
    assert (await history.open(who="alice", agent="theirs"))["run"]["status"] == "FAILED"


async def test_a_session_of_tool_calls_is_a_run_with_the_status_of_its_calls(history, both_ways):
    def call(name, status):
        return step_event(name, status, graph_id="chat", agent="support")

    async def listed():
        (run,) = await history.runs(agent="support")
        return run["graph_id"], run["status"]

    async for record in both_ways:
        await record(call("a", "REVIEW"), call("b", "RUNNING"), call("c", "COMPLETED"))
        assert await listed() == ("chat", "REVIEW")
        await record(call("a", "TERMINATED"))
        assert await listed() == ("chat", "RUNNING")
        await record(call("b", "COMPLETED"))
        assert await listed() == ("chat", "COMPLETED")


async def test_calls_that_name_no_agent_are_steps_of_the_run_that_made_them(history):
    await history.record(step_event("call", graph_id="chat"), run_event(), step_event())

    assert [run["agent"] for run in await history.runs()] == ["graph"]
    snapshot = await history.open()
    assert (snapshot["run"]["agent"], len(snapshot["steps"])) == ("graph", 2)


async def test_a_step_follows_its_review_where_no_event_does(history, desk):
    for name in ("rejected", "withdrawn", "approved"):
        await desk.request(name)
    await history.shows(("rejected", "REVIEW"), ("withdrawn", "REVIEW"), ("approved", "REVIEW"))
    assert await history.ids(status="REVIEW") == ["run"]

    await desk.vote("alice", "rejected", approved=False)
    await desk.call("service", "POST", "/items/withdrawn/cancel")
    await desk.vote("alice", "approved")
    ended = ("rejected", "TERMINATED"), ("withdrawn", "TERMINATED")
    await history.shows(*ended, ("approved", "QUEUED"))
    assert await history.ids(status="REVIEW") == []

    await desk.call("service", "POST", "/items/approved/outcome", {"status": "succeeded"})
    snapshot = await history.shows(*ended, ("approved", "COMPLETED"))
    assert snapshot["steps"][2]["input_data"] == {"amount": 10}


async def test_a_pause_that_arrives_late_does_not_show_as_waiting(history, desk, both_ways):
    await desk.request("approved")
    await desk.vote("alice", "approved")

    async for record in both_ways:
        await record(
            step_event("approved", "RUNNING"),
            step_event("ended", "COMPLETED"),
            step_event("pausing", "RUNNING"),
            *(step_event(name, "REVIEW") for name in ("approved", "ended", "pausing")),
        )

        expected = [("approved", "RUNNING"), ("ended", "COMPLETED"), ("pausing", "REVIEW")]
        assert statuses(await history.open()) == expected


async def test_steps_come_in_pages_that_are_bounded_in_rows_and_bytes(history):
    bulk = {"bulk": "x" * (MAX_PAGE_BYTES // 2)}
    await history.record(*(step_event(f"s{n}", input_data=bulk if n < 3 else {}) for n in range(7)))

    pages, query = [], {}
    while query.get("cursor", True):
        page = await history.open(limit=3, **query)
        pages.append([step["node_exec_id"] for step in page["steps"]])
        query["cursor"] = page["next_cursor"]

    assert pages == [["s0", "s1"], ["s2", "s3", "s4"], ["s5", "s6"]]


async def test_runs_are_listed_newest_first_and_filtered(history):
    now = datetime.now(UTC)
    await history.record(
        run_event("FAILED", "b", started_at="2026-03-02T00:00:00Z", graph_id="billing"),
        run_event("FAILED", "a", started_at="2026-03-01T23:59:59.9999Z"),
        run_event(run="c", started_at=(now - timedelta(hours=2)).isoformat(), user_id="bob"),
        run_event(run="d"),
        run_event(run="e"),
    )

    assert await history.ids() == list("edcba")
    assert await history.ids(status="FAILED") == await history.ids(status="failed") == list("ba")
    assert await history.ids(agent="billing") == ["b"]
    assert await history.ids(user_id="bob") == await history.ids(q="#C") == ["c"]
    assert await history.ids("alice", q="c") == await history.ids(q="%") == []
    assert await history.ids(under_way=True) == list("edc")
    assert await history.ids(since="3h", until="1h") == ["c"]
    assert await history.ids(since="2026-03-01", until="2026-03-01") == ["a"]
    assert await history.ids(since="2026-03-02", until="2026-03-02 02:30+02:00") == ["b"]
    assert await history.ids(since="0001-01-01", until="9999-01-01") == list("edcba")
    first = await history.call("alice", "GET", "/runs", params={"limit": 3})
    assert await history.ids("alice", cursor=first["next_cursor"]) == ["a"]
    refusal = await history.call("alice", "GET", "/runs", 422, params={"until": "03/01/2026"})
    assert refusal["detail"][0]["loc"] == ["query", "until"]
