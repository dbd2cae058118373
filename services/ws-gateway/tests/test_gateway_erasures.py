"""Once a notice of erasure is in the stream, no replica replays what it covers."""

import time
from datetime import UTC, datetime

import msgspec
import pytest

from gateway_support import node_event, notification, numbered, piece, run_event
from handrail_service.stream import Broker
from handrail_service.stream.markers import Marker
from handrail_service.stream.notices import FRESH_SECONDS, Notice
from tests.harness import eventually


@pytest.fixture
def build():
    return "plain"


@pytest.fixture
def erase(amqp_url):
    """Does as the review service does, before it calls an erasure done."""

    async def erase(user=None, step=None, runs=()):
        notice = Notice.of_runs(runs, time.time()) if runs else Notice.of(user, step, time.time())
        async with Broker([amqp_url], []).open_log() as stream:
            await stream.write(Marker.carrying(notice))
        done_at = time.monotonic() + FRESH_SECONDS
        await eventually(lambda: time.monotonic() > done_at)

    return erase


async def replayed(gateway, run="run", user="alice"):
    client = await gateway.subscriber(run, user, since="start")
    await client.send("heartbeat")
    numbers = []
    while (frame := await client.frame())["method"] != "heartbeat":
        numbers.append(frame["data"]["n"])
    return numbers


async def recovers(gateway, cursor, run="run", user="alice"):
    return (await gateway.subscriber(run, user, since=cursor)).reply["recovered"]


async def test_a_users_events_go_and_nobody_elses(gateway, start, publish, erase, token):
    watcher = await gateway.subscriber(since="now")
    before, began = watcher.reply["cursor"], datetime.now(UTC).isoformat()
    await publish(notification(), node_event(user="bob", n=1), run_event(n=2, event_id="once"))
    seen = (await watcher.frames(2))[-1]["cursor"]

    await erase("alice")
    await publish(run_event(n=2, event_id="once"), node_event(n=3))
    await publish(run_event("old", n=4, started_at=began))

    assert await watcher.numbers(1) == [3]
    for replica in (gateway, await start()):
        assert await replayed(replica) == [3]
        assert await replayed(replica, "old") == []
        assert await replayed(replica, user="bob") == [1]
        assert [await recovers(replica, cursor) for cursor in (before, seen)] == [False, True]
        assert await recovers(replica, before, user="bob")
        client = await replica.connect(None)
        reply = await client.ask("authenticate", {"token": token("alice"), "since": before})
        assert reply["recovered"] is False
        await client.ask("subscribe_graph_executions", {"graph_id": "graph", "since": "start"})
        await client.assert_quiet()


@pytest.mark.parametrize(("owner", "bobs"), [("alice", [3]), (None, [])])
async def test_one_step_goes_and_the_rest_of_its_run_stays(gateway, publish, erase, owner, bobs):
    watcher = await gateway.subscriber(since="now")
    step = {"node_exec_id": "gone", "add_time": datetime.now(UTC).isoformat()}
    await publish(node_event(n=0), node_event(n=1, **step), node_event(n=2))
    await publish(node_event(user="bob", n=3, **step), node_event("other", n=4))

    await erase(owner, "gone")
    await publish(node_event(n=5, **step))

    assert await watcher.numbers(4) == [0, 1, 2, 5]
    assert await replayed(gateway) == [0, 2]
    assert await replayed(gateway, user="bob") == bobs
    assert not await recovers(gateway, watcher.reply["cursor"])
    assert await recovers(gateway, watcher.reply["cursor"], "other")


async def test_a_run_goes_and_its_users_other_runs_stay(gateway, publish, erase):
    watcher = await gateway.subscriber("other")
    began = datetime.now(UTC).isoformat()
    await publish(run_event(n=0), node_event(n=1), run_event("other", n=2))
    await publish(node_event(user="bob", n=3))

    await erase(runs=[("alice", "run"), ("carol", "other")])
    await publish(run_event(n=4, started_at=began), node_event("other", n=5, add_time=began))

    assert await watcher.numbers(2) == [2, 5]
    assert await replayed(gateway) == []
    assert await replayed(gateway, "other") == [2, 5]
    assert await replayed(gateway, user="bob") == [3]


@pytest.mark.parametrize(
    "named", [{"user": "alice"}, {"step": "call"}, {"runs": [("alice", "run")]}]
)
async def test_text_goes_and_the_rest_of_it_is_not_kept(gateway, start, publish, erase, named):
    watcher = await gateway.subscriber(text=True)
    await publish(piece(0, "Ada lives at"), piece(0, "stays", user="bob", step="bob's"))

    await erase(**named)
    await publish(piece(12, " 1 Elm Road"))

    assert await watcher.pieces(2) == [(0, "Ada lives at"), (12, " 1 Elm Road")]
    for replica in (gateway, await start()):
        await (await replica.subscriber(text=True)).assert_quiet()
        assert await (await replica.subscriber(user="bob", text=True)).pieces(1) == [(0, "stays")]

    await publish(node_event(start_time=datetime.now(UTC).isoformat()), piece(0, "Afresh"))
    await watcher.frames(2)
    assert await (await gateway.subscriber(text=True)).pieces(1) == [(0, "Afresh")]


async def test_a_replica_that_is_cut_off_replays_nothing(start, publish, erase, proxy, amqp_url):
    link = await proxy(amqp_url)
    gateway = await start(amqp_url=link.url, resume_timeout=1)
    client = await gateway.subscriber()
    await publish(*numbered([0]))
    await client.frame()

    link.refuse()
    await erase("alice")
    await client.send("subscribe_graph_execution", {"graph_exec_id": "run", "since": "start"})

    assert await client.close_code() == 1013
    link.restore()
    await gateway.until_ready()
    assert await replayed(gateway) == []


def test_a_notice_spells_out_no_id():
    assert b"alice" not in msgspec.json.encode(Notice.of("alice", "alice's refund", 0))
