"""The SDK's publisher and the services' outbox relay, read back from a real stream."""

import asyncio
import json
from contextlib import closing

import pytest
from sqlalchemy import MetaData

from handrail import broker as amqp
from handrail.errors import InvalidData, Unavailable
from handrail.events import EventPublisher
from handrail.models import GraphExecutionEvent, NotificationEvent, ResumeMessage
from handrail.models.events import encode_event
from handrail_service.outbox.messages import EVENTS_LANE, Outgoing
from handrail_service.outbox.relay import Relay
from handrail_service.outbox.table import Outbox
from handrail_service.process.background import in_background
from handrail_service.process.health import Health
from handrail_service.storage.database import Database
from handrail_service.storage.writer import Writer
from tests.harness import eventually


def event(number=0, user_id="alice", **fields):
    fields = {"inputs": {"n": number}} | fields
    return GraphExecutionEvent(id="run", user_id=user_id, graph_id="g", status="RUNNING", **fields)


def outgoing(number):
    return Outgoing(EVENTS_LANE, "alice", encode_event(event(number)))


class Stream:
    def __init__(self, connection):
        self.connection = connection
        self.messages = []

    async def read_from_start(self):
        channel = await self.connection.channel()
        await channel.set_qos(prefetch_count=1000)
        queue = await channel.get_queue(amqp.EVENTS_STREAM)
        await queue.consume(self._keep, arguments={"x-stream-offset": "first"})

    async def _keep(self, message):
        self.messages.append(message)
        await message.ack()

    def events(self):
        return [json.loads(line) for each in self.messages for line in each.body.split(b"\n")]

    def numbers(self, user_id="alice"):
        """In order, with repeats of an `event_id` dropped as a gateway drops them."""
        by_id = {each["event_id"]: each for each in self.events() if each["user_id"] == user_id}
        return [each["inputs"]["n"] for each in by_id.values()]


@pytest.fixture
async def stream(amqp_url):
    async with await amqp.connect([amqp_url]) as connection:
        await amqp.declare_events(connection)
        stream = Stream(connection)
        await stream.read_from_start()
        yield stream


async def test_an_idle_publisher_sends_one_event_as_one_json_message(amqp_url, stream):
    async with EventPublisher(amqp_url) as publisher:
        await publisher.publish(event(2**70, extra="kept"))
    (message,) = await eventually(lambda: stream.messages)
    assert (message.routing_key, message.content_type) == ("alice", "application/json")
    assert stream.numbers() == [2**70]
    assert stream.events()[0]["extra"] == "kept"


@pytest.mark.parametrize("room", [50_000, 1_000_000])
async def test_a_busy_publisher_batches_by_user_and_keeps_order(amqp_url, stream, room):
    async with EventPublisher(amqp_url, max_pending_bytes=room) as publisher:
        await asyncio.gather(
            *(publisher.publish(event(n, user)) for n in range(300) for user in ("alice", "bob"))
        )
    await eventually(lambda: len(stream.events()) == 600)
    assert stream.numbers("alice") == stream.numbers("bob") == list(range(300))
    if room > sum(len(message.body) for message in stream.messages):
        assert len(stream.messages) == 2
    else:
        assert len(stream.messages) > 2
        assert max(len(message.body) for message in stream.messages) < room
    for message in stream.messages:
        users = {json.loads(line)["user_id"] for line in message.body.split(b"\n")}
        assert users == {message.routing_key}


async def test_events_outlast_cut_connections(amqp_url, stream, proxy):
    link = await proxy(amqp_url)
    async with EventPublisher(link.url) as publisher:
        for number in range(60):
            await publisher.enqueue(event(number))
            if number % 20 == 5:
                await publisher.flush()
            if number % 20 == 10:
                await asyncio.sleep(0)
                link.cut()
    await eventually(lambda: stream.numbers() == list(range(60)))


async def test_the_next_address_is_used_when_one_refuses(amqp_url, stream, proxy):
    link = await proxy(amqp_url)
    link.refuse()
    async with EventPublisher(f"{link.url},{amqp_url}", retry_for=0) as publisher:
        await publisher.publish(event(1))
    await eventually(lambda: stream.numbers() == [1])


async def test_an_unconfirmed_event_is_an_error_even_if_nobody_waited(amqp_url, proxy):
    link = await proxy(amqp_url)
    link.refuse()
    publisher = EventPublisher(link.url, retry_for=0)
    with pytest.raises(Unavailable, match="RabbitMQ"):
        await publisher.publish(event())
    await publisher.enqueue(event())
    with pytest.raises(Unavailable, match="RabbitMQ"):
        await publisher.close()


async def test_a_returned_message_is_a_failure_and_the_binding_is_mended(amqp_url, stream):
    async with EventPublisher(amqp_url, retry_for=0) as publisher:
        await publisher.publish(event(1))
        channel = await stream.connection.channel()
        await (await channel.get_queue(amqp.EVENTS_STREAM)).unbind(amqp.EVENTS_EXCHANGE, "")
        with pytest.raises(Unavailable, match="returned"):
            await publisher.publish(event(2))
        await publisher.publish(event(3))
    await eventually(lambda: stream.numbers() == [1, 3])


async def test_an_operators_own_stream_arguments_stand(amqp_url):
    async with await amqp.connect([amqp_url]) as connection:
        channel = await connection.channel()
        arguments = {"x-queue-type": "stream", "x-max-age": "7D"}
        await channel.declare_queue(amqp.EVENTS_STREAM, durable=True, arguments=arguments)
        async with EventPublisher(amqp_url, retry_for=0) as publisher:
            await publisher.publish(event(1))
        stream = Stream(connection)
        await stream.read_from_start()
        await eventually(lambda: stream.numbers() == [1])


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (event().model_dump() | {"status": "PAUSED"}, "status"),
        (event().model_dump() | {"id": "x" * 201}, "200 bytes"),
        (
            {"event_type": "notification", "payload": {"type": "a", "event": "b"}},
            "user_id and group",
        ),
        (event(float("nan")), "NaN"),
        (event(extra=float("inf")), "Infinity"),
        (event("\ud800"), "surrogate"),
    ],
    ids=range(6),
)
async def test_an_invalid_event_is_refused_before_sending(bad, cause):
    async with EventPublisher("amqp://127.0.0.1:1") as publisher:
        with pytest.raises(InvalidData, match=cause):
            await publisher.publish(bad)


def test_event_size_at_the_limit_and_past_it():
    room = 4 * 1024**2 - len(encode_event(event("")))
    assert "truncated" not in json.loads(encode_event(event("x" * room)))
    past = json.loads(encode_event(event("x" * (room + 1))))
    assert (past["inputs"], past["truncated"], past["status"]) == ({}, True, "RUNNING")


@pytest.mark.parametrize("key", ["stats", "unknown"])
def test_an_event_whose_bulk_is_not_in_its_inputs_is_truncated_too(key):
    ids = {"id": '"' * 200, "user_id": "u", "graph_id": "g", "event_id": "e", "agent": "ann/bot"}
    small = GraphExecutionEvent(**ids, status="FAILED", ended_at="2026-01-01T00:00:00Z")
    large = small.model_copy(update={key: {"log": "x" * 2000}})
    expected = json.loads(encode_event(small)) | {"truncated": True}
    assert json.loads(encode_event(large, 2000)) == expected


def test_a_large_notification_keeps_its_type_and_event():
    large = NotificationEvent(group="g", payload={"type": "a", "event": "b", "text": "x" * 500})
    payload = json.loads(encode_event(large, 300))["payload"]
    assert payload == {"type": "a", "event": "b", "truncated": True}


class FilledOutbox(Outbox):
    def __init__(self, database):
        super().__init__(MetaData(schema="handrail_tools"))
        self.database = database

    async def put(self, *messages):
        await Writer(self.database, [self.insert]).commit(self.add(messages))

    async def size(self):
        return await self.database.value(f"SELECT count(*) FROM {self.table}")

    async def is_empty(self):
        return await self.size() == 0

    def relay(self, amqp_url):
        return Relay(self.database, self, [amqp_url], Health())


@pytest.fixture
async def outbox(database_url):
    with closing(Database(database_url, 4)) as database:
        yield FilledOutbox(database)


async def test_two_relays_send_each_row_once_and_in_order(outbox, amqp_url, stream):
    relays = [outbox.relay(amqp_url), outbox.relay(amqp_url)]
    async with in_background(*(relay.run for relay in relays)):
        for start in range(0, 1200, 100):
            await outbox.put(*(outgoing(n) for n in range(start, start + 100)))
            for relay in relays:
                relay.wake([EVENTS_LANE])
        await eventually(outbox.is_empty)
    await eventually(lambda: len(stream.events()) == 1200)
    assert stream.numbers() == list(range(1200))


async def test_a_full_resume_queue_holds_up_nothing_else_and_loses_nothing(
    outbox, amqp_url, stream
):
    channel = await stream.connection.channel()
    arguments = {"x-max-length": 1, "x-overflow": "reject-publish"}
    full = await channel.declare_queue("handrail.resume.full", durable=True, arguments=arguments)
    ids = {"user_id": "u", "graph_id": "g", "graph_version": 1, "graph_exec_id": "r", "waiting": 0}
    first, second = (ResumeMessage(node_exec_id=n, status="APPROVED", **ids) for n in "12")
    await outbox.put(
        Outgoing.resume("full", first),
        Outgoing.resume("full", second),
        Outgoing.resume("free", first),
        outgoing(1),
    )

    async def only_one_is_left():
        return await outbox.size() == 1

    async with in_background(outbox.relay(amqp_url).run):
        await eventually(only_one_is_left)
        await eventually(lambda: stream.numbers() == [1])
        taken = [await eventually(lambda: full.get(no_ack=True, fail=False)) for _ in range(2)]
    assert {json.loads(message.body)["node_exec_id"] for message in taken} == {"1", "2"}


async def test_the_backlog_of_a_full_resume_queue_does_not_starve_a_new_one(outbox, amqp_url):
    ids = {"user_id": "u", "graph_id": "g", "graph_version": 1, "graph_exec_id": "r", "waiting": 0}
    message = ResumeMessage(node_exec_id="n", status="APPROVED", **ids)
    async with await amqp.connect([amqp_url]) as connection:
        channel = await connection.channel()
        arguments = {"x-max-length": 0, "x-overflow": "reject-publish"}
        await channel.declare_queue("handrail.resume.full", durable=True, arguments=arguments)
    await outbox.put(*[Outgoing.resume("full", message)] * 60, Outgoing.resume("new", message))

    async def only_the_refused_are_left():
        return await outbox.size() == 60

    async with in_background(outbox.relay(amqp_url).run):
        await eventually(only_the_refused_are_left)
