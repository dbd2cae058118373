"""RabbitMQ: its names, connecting to any of several nodes, and publishing with confirms."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import SplitResult, urlsplit

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractConnection, AbstractQueue
from aiormq import exceptions as amqp

from handrail import tracing
from handrail.errors import Unavailable, describe

EVENTS_EXCHANGE = "handrail.events"
EVENTS_STREAM = "handrail.events.log"
RESUME_QUEUE_PREFIX = "handrail.resume."
JSON = "application/json"
NDJSON = "application/x-ndjson"
MAX_BATCH_BYTES = 256 * 1024

STREAM_MAX_HOURS = 24
STREAM_MAX_BYTES = 2 * 1024**3
# RabbitMQ drops only whole segments, and never the one that is being written. The markers of a
# single gateway fill this much in 15 hours, so even a quiet stream drops an event within two days.
SEGMENT_BYTES = 4 * 1024**2
SEGMENT_SIZE = "x-stream-max-segment-size-bytes"
STREAM_ARGUMENTS: dict[str, Any] = {
    "x-queue-type": "stream",
    "x-max-age": f"{STREAM_MAX_HOURS}h",
    "x-max-length-bytes": STREAM_MAX_BYTES,
    SEGMENT_SIZE: SEGMENT_BYTES,
}

CONNECT_TIMEOUT = 5.0
CONFIRM_TIMEOUT = 8.0
HEARTBEAT_SECONDS = 10

# aio-pika raises a bare RuntimeError for a closed connection or channel, and lets
# StopAsyncIteration out if the other end hangs up during the handshake, as a load balancer does.
BROKER_ERRORS = (
    amqp.AMQPError,
    OSError,
    RuntimeError,
    StopAsyncIteration,
    asyncio.IncompleteReadError,
)

T = TypeVar("T")

# Where a program sets up no logging, aiormq would print each failed attempt to connect.
logging.getLogger("aiormq").addHandler(logging.NullHandler())


def batches(events: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Split one user's events, in order, into messages of a modest size."""
    batch: list[T] = []
    size = 0
    for event in events:
        if batch and size + size_of(event) > MAX_BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(event)
        size += size_of(event)
    if batch:
        yield batch


def address_of(url: str) -> str:
    """A server's host and port, without the credentials, for messages."""
    return urlsplit(url).netloc.rpartition("@")[2]


def stream_port(url: SplitResult) -> int:
    return url.port or (5551 if url.scheme.endswith("+tls") else 5552)


@contextmanager
def _heeding_cancellation() -> Iterator[None]:
    """aiormq uses `wait_for`, which in Python 3.11 swallows a cancellation that meets a result."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    yield
    if task.cancelling() > before:
        raise asyncio.CancelledError


async def connect(urls: Sequence[str]) -> AbstractConnection:
    """Connect to the first node that answers. The caller owns reconnecting."""
    failures = []
    for url in urls:
        if "heartbeat=" not in url:
            url += f"{'&' if '?' in url else '?'}heartbeat={HEARTBEAT_SECONDS}"
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT):
                return await aio_pika.connect(url)
        except BROKER_ERRORS as error:
            failures.append(f"{address_of(url)}: {describe(error)}")
    raise Unavailable("RabbitMQ", "; ".join(failures))


async def close(connection: AbstractConnection) -> None:
    """Close without waiting long for a broker that may be gone."""
    with suppress(*BROKER_ERRORS):
        async with asyncio.timeout(1):
            await connection.close()


async def declare_events(connection: AbstractConnection) -> None:
    """Declare the exchange, the stream and their binding."""
    # Whoever may bind the stream can read it. A login that only publishes leaves this to others,
    # and its messages are returned until they have done so.
    with _heeding_cancellation(), suppress(amqp.ChannelAccessRefused):
        await declare_queue(connection, EVENTS_STREAM, STREAM_ARGUMENTS)
        async with connection.channel() as channel:
            exchange = await channel.declare_exchange(EVENTS_EXCHANGE, "fanout", durable=True)
            stream = await channel.get_queue(EVENTS_STREAM, ensure=False)
            await stream.bind(exchange, routing_key="")


async def declare_resume_queue(connection: AbstractConnection, name: str) -> None:
    # No further argument: RabbitMQ would refuse every consumer that declared the queue without it.
    await declare_queue(connection, RESUME_QUEUE_PREFIX + name, {"x-queue-type": "quorum"})


async def open_resume_queue(
    connection: AbstractConnection, name: str, prefetch: int
) -> AbstractQueue:
    """The resume queue `name`, declared and ready to consume on a channel of its own."""
    await declare_resume_queue(connection, name)
    channel = await connection.channel()
    await channel.set_qos(prefetch_count=prefetch)
    return await channel.get_queue(RESUME_QUEUE_PREFIX + name, ensure=False)


async def set_when_lost(queue: AbstractQueue, lost: asyncio.Event) -> None:
    queue.channel.close_callbacks.add(lambda *_: lost.set())
    # The broker ends a consumer without closing its channel if the queue is deleted.
    underlay = await queue.channel.get_underlay_channel()
    underlay.on_consumer_cancel_callbacks.add(lambda _: lost.set())


async def declare_queue(
    connection: AbstractConnection, name: str, arguments: dict[str, Any]
) -> None:
    # An operator or consumer may have declared it first with other arguments. Theirs stand.
    with _heeding_cancellation(), suppress(amqp.ChannelPreconditionFailed):
        async with connection.channel() as channel:
            await channel.declare_queue(name, durable=True, arguments=arguments)


class Publisher:
    """One connection that publishes with confirms, made on first use and again after a failure.

    Each method returns once the broker has taken responsibility, or raises `Unavailable`.
    """

    def __init__(self, urls: Sequence[str]) -> None:
        self._urls = list(urls)
        self._link: tuple[AbstractConnection, AbstractChannel] | None = None
        self._connecting = asyncio.Lock()
        self._declared_queues: set[str] = set()

    async def publish_events(self, routing_key: str, events: Sequence[bytes]) -> None:
        """Publish one user's encoded events as one message."""
        content_type = JSON if len(events) == 1 else NDJSON
        await self._publish(None, routing_key, b"\n".join(events), content_type)

    async def publish_resume(self, queue: str, body: bytes) -> None:
        await self._publish(queue, RESUME_QUEUE_PREFIX + queue, body, JSON)

    def has_declared(self, queue: str) -> bool:
        return queue in self._declared_queues

    async def check(self) -> None:
        await self._open()

    async def close(self) -> None:
        link, self._link = self._link, None
        self._declared_queues.clear()
        if link:
            await close(link[0])

    async def _publish(
        self, queue: str | None, routing_key: str, body: bytes, content_type: str
    ) -> None:
        link = connection, channel = await self._open()
        message = aio_pika.Message(
            body,
            content_type=content_type,
            delivery_mode=aio_pika.DeliveryMode.PERSISTENT,
            headers={**tracing.headers()},
        )
        try:
            async with asyncio.timeout(CONFIRM_TIMEOUT):
                if queue is None:
                    exchange = await channel.get_exchange(EVENTS_EXCHANGE, ensure=False)
                else:
                    exchange = channel.default_exchange
                    if queue not in self._declared_queues:
                        await declare_resume_queue(connection, queue)
                        self._declared_queues.add(queue)
                await exchange.publish(message, routing_key, mandatory=True)
        except BROKER_ERRORS as error:
            refused = isinstance(error, amqp.DeliveryError)
            if queue is not None and isinstance(error, amqp.DeliveryError | amqp.ChannelClosed):
                # One queue's trouble is no reason to cut the messages in flight to others.
                self._declared_queues.discard(queue)
            elif self._link == link:
                # Connecting again also declares again, which mends a deleted stream or binding.
                await self.close()
            # A returned message's exception quotes the message, which is users' data.
            cause = "it returned or refused the message" if refused else describe(error)
            raise Unavailable("RabbitMQ", cause) from None

    async def _open(self) -> tuple[AbstractConnection, AbstractChannel]:
        async with self._connecting:
            if self._link and not self._link[1].is_closed:
                return self._link
            await self.close()
            connection = await connect(self._urls)
            try:
                async with asyncio.timeout(CONFIRM_TIMEOUT):
                    await declare_events(connection)
                    self._link = connection, await connection.channel(on_return_raises=True)
            except BROKER_ERRORS as error:
                # This node answers but does not work, so try the others first next time.
                self._urls.append(self._urls.pop(0))
                raise Unavailable("RabbitMQ", describe(error)) from None
            finally:
                if self._link is None:
                    await close(connection)
            return self._link
