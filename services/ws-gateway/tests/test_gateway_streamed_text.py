"""Text as it is written, from the broker to sockets."""

import time

from gateway_support import each_build, node_event, numbered, piece, run_event
from handrail.events import EventPublisher
from handrail.subscriber import Subscriber
from handrail_service.stream import Broker
from handrail_service.stream.markers import Marker
from tests.harness import eventually

ENDED = {"status": "COMPLETED", "event_id": "end"}
KIB, MIB = 1024, 1024**2


async def text_so_far(gateway, user="alice"):
    """What a new subscription gets: each text's agent, offset and length."""
    client, held = await gateway.subscriber(user=user, text=True), []
    await client.send("heartbeat")
    while (data := (await client.frame())["data"]) != "pong":
        held.append((data.get("agent"), data["offset"], len(data["text"])))
    return held


@each_build
async def test_a_new_subscription_gets_the_text_so_far_on_any_gateway(gateway, start, publish):
    early, plain = await gateway.subscriber(text=True), await gateway.subscriber()
    await plain.ask("subscribe_graph_executions", {"graph_id": "graph"})
    other = await gateway.subscriber(user="bob", text=True)
    await publish(piece(0, "Hé😀"), piece(3, "l", note="kept"), piece(3, "l"), piece(2, "😀lo"))
    await publish.batch([piece(0, "Done", step="over"), node_event(node_exec_id="over", **ENDED)])

    first, second, *_ = frames = await early.frames(5)
    assert first == {
        "method": "text_delta",
        "data": piece(0, "Hé😀"),
        "success": None,
        "channel": "alice|graph_exec#run",
        "error": None,
        "cursor": first["cursor"],
    }
    assert second["data"]["note"] == "kept"
    assert [each["data"].get("text") for each in frames] == ["Hé😀", "l", "o", "Done", None]

    restarted = await start()
    late = [await gateway.subscriber(text=True), await restarted.subscriber(text=True, since="now")]
    for client in late:
        assert (await client.frame())["data"] == piece(0, "Hé😀lo")
    await publish(piece(5, "!"))
    for client in (early, *late):
        assert await client.pieces(1) == [(5, "!")]
    assert (await plain.frame())["method"] == "node_execution_event"

    resumed = await restarted.subscriber(text=True, since=first["cursor"])
    assert resumed.reply["recovered"] is True
    assert [each["data"].get("text") for each in await resumed.frames(2)] == [None, "Hé😀lo!"]

    await early.subscribe(text=True)
    await late[0].subscribe()
    await late[1].ask("unsubscribe", {"graph_exec_id": "run"})
    await publish(piece(6, "?"))
    assert await early.pieces(1) == [(6, "?")]
    for client in (early, *late, plain, other):
        await client.assert_quiet()


async def test_text_takes_no_room_in_the_window_and_none_once_it_ends(start, publish):
    gateway = await start(max_replay_bytes=5000)
    client = await gateway.subscriber(since="now")
    flood = [piece(n * 100, "x" * 100) for n in range(2000)]
    bad = [piece(-1, "x"), piece(1.5, "x"), piece(0, None), piece(0, "x", step="a\nb")]
    await publish(*numbered([0]))
    # The second is as after a lost confirm.
    for _ in range(2):
        await publish.batch([*flood, node_event(n=1, **ENDED)])
    await publish(*bad, piece(0, "\ud800"), run_event(n=2))
    assert await client.numbers(3) == [0, 1, 2]

    resumed = await gateway.subscriber(since=client.reply["cursor"], text=True)

    assert await resumed.numbers(3) == [0, 1, 2]
    await resumed.assert_quiet()
    assert [await gateway.metric(n) for n in ("text_bytes", "invalid_events_total")] == [0, 5]


async def test_a_step_keeps_a_mebibyte_for_each_agent_until_ten_silent_minutes(
    gateway, publish, amqp_url
):
    live = await gateway.subscriber(text=True)
    await publish(piece(0, "x" * MIB, agent="a"), piece(0, "y" * MIB, agent="b"))
    await publish(piece(MIB, "!", agent="b"))
    assert [len(text) for _, text in await live.pieces(3)] == [MIB, MIB, 1]
    held = [("a", 0, MIB), ("b", 1, MIB)]
    assert await text_so_far(gateway) == held
    assert await gateway.metric("text_cuts_total") == 1

    # A gateway tells the time by the markers in the stream.
    async def after(seconds):
        async with Broker([amqp_url], []).open_log() as stream:
            await stream.write(Marker("0" * 16, began + seconds))
        await publish(run_event())
        await live.frame()
        return await text_so_far(gateway)

    began = time.time()
    assert await after(10) == await after(500) == held
    assert await after(700) == []


async def test_whoever_holds_the_most_text_loses_it_at_a_users_limit_and_at_the_gateways(
    start, publish
):
    gateway = await start(max_text_bytes=150 * KIB, max_text_bytes_per_user=100 * KIB)
    await publish(piece(0, "x" * KIB, agent="quiet"), piece(0, "y" * 97 * KIB, agent="loud"))
    await gateway.until("text_bytes", 100 * KIB)
    await publish(piece(97 * KIB, "y", agent="loud"))
    await gateway.until("text_cuts_total", 1)
    alices = [("quiet", 0, KIB), ("loud", 97 * KIB + 1, 0)]
    assert await text_so_far(gateway) == alices

    await publish(piece(0, "x" * 90 * KIB, user="bob"), piece(0, "y" * 55 * KIB, user="carol"))
    await gateway.until("text_bytes", 150 * KIB)
    await publish(piece(55 * KIB, "y", user="carol"))
    await gateway.until("text_cuts_total", 2)
    assert [await text_so_far(gateway, user) for user in ("alice", "bob", "carol")] == [
        alices,
        [(None, 90 * KIB, 0)],
        [(None, 0, 55 * KIB + 1)],
    ]


async def test_more_text_than_a_socket_may_have_unsent_arrives_whole(start, publish):
    gateway = await start(max_unsent_bytes_per_socket=2**20)
    size, steps = 500_000, [f"step-{n}" for n in range(20)]
    await publish(*(piece(0, "x" * size, step=step) for step in steps))
    await gateway.until("text_pieces_total", len(steps))
    client = await gateway.subscriber(narrow=True, text=True)
    client.stall()
    await publish(*(piece(size, "y", step=step) for step in steps))
    await gateway.until("text_pieces_total", 2 * len(steps))
    client.unstall()

    await client.send("heartbeat")
    texts = dict.fromkeys(steps, "")
    while (data := (await client.frame())["data"]) != "pong":
        assert data["offset"] == len(texts[data["node_exec_id"]])
        texts[data["node_exec_id"]] += data["text"]
    assert set(texts.values()) == {"x" * size + "y"}


async def test_the_subscriber_has_the_whole_text_across_a_reconnect(
    gateway, token, proxy, amqp_url
):
    link, seen = await proxy(gateway.ws_url), []

    async def on_text(step_id, text):
        seen.append((step_id, text))
        raise OSError("a program's own mistake")

    async with Subscriber(token(), link.url) as subscriber, EventPublisher(amqp_url) as events:
        await events.publish(piece(0, "😀 H"))
        await subscriber.subscribe_run("run", on_text=on_text)
        await eventually(lambda: seen)
        link.refuse()
        await events.publish(piece(3, "el"))
        link.restore()
        await eventually(lambda: len(seen) == 2)
        # The second is as after a lost confirm.
        for _ in range(2):
            await events.publish(piece(5, "l"))
            await events.publish(node_event(output_data={"text": ["😀 Hello"]}, **ENDED))
        await events.publish(run_event(status="REVIEW"))

        for status in ("COMPLETED", "REVIEW"):
            assert (await anext(subscriber)).data["status"] == status
    assert seen == [("call", text) for text in ("😀 H", "😀 Hel", "😀 Hell", "😀 Hello")]
