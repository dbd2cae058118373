"""The stream over AMQP: writing markers, finding offsets, and the plain reader."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, suppress
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, cast

import aio_pika
import msgspec
from aio_pika.abc import AbstractChannel, AbstractConnection
from aiormq.abc import DeliveredMessage

from handrail import broker
from handrail.broker import BROKER_ERRORS, EVENTS_STREAM
from handrail.errors import Unavailable, describe
from handrail_service.stream.markers import HEADER, Marker
from handrail_service.stream.message import Message, Shortcut, message_of
from handrail_service.stream.native import read_natively
from handrail_service.stream.properties import tolerate_odd_properties
from handrail_service.stream.segments import Batches, Segments

PREFETCH = 256
# It leads to the stream alone. Other queues may be bound to the events' exchange, and whoever may
# write to the default one may write to every queue. Under this name it needs no further permission.
MARKERS_EXCHANGE = EVENTS_STREAM
# What the broker stores around a message: its chunk's header and trailer, and its encoding.
_STORED_AROUND = 200
_texts_of = attrgetter(
    *("content_type", "content_encoding", "message_id", "correlation_id", "reply_to"),
    *("message_type", "user_id", "app_id"),
)

OpenLog = Callable[[], AbstractAsyncContextManager["Log"]]


class Broker:
    """Connects to the stream, starting with another node after each failure.

    RabbitMQ shows an operator its stream connection under `name`.
    """

    def __init__(
        self, amqp_urls: Sequence[str], stream_urls: Sequence[str], name: str = "handrail"
    ) -> None:
        tolerate_odd_properties()
        self._name = name
        self._amqp_urls = list(amqp_urls)
        self._stream_urls = list(stream_urls)

    @asynccontextmanager
    async def open_log(self) -> AsyncIterator["Log"]:
        try:
            connection = await broker.connect(self._amqp_urls)
            try:
                async with asyncio.timeout(broker.CONFIRM_TIMEOUT):
                    await broker.declare_events(connection)
                    channel = await connection.channel(on_return_raises=True)
                    await _declare_markers_exchange(channel)
                yield Log(connection, channel, self._stream_urls, self._name)
            finally:
                await broker.close(connection)
        except BROKER_ERRORS as error:
            raise Unavailable("RabbitMQ", describe(error)) from None
        finally:
            for urls in (self._amqp_urls, self._stream_urls):
                urls[:] = urls[1:] + urls[:1]


class Log:
    def __init__(
        self,
        connection: AbstractConnection,
        channel: AbstractChannel,
        stream_urls: Sequence[str],
        name: str,
    ) -> None:
        self._name = name
        self._connection = connection
        self._channel = channel
        self._stream_urls = stream_urls

    def read(self, offset: int, shortcut: Shortcut) -> Batches:
        """Messages from about `offset`: a reader may start a little before it.

        While the caller waits for a batch, a message that arrives alone may go to `shortcut`.
        """
        if self._stream_urls:
            return read_natively(self._stream_urls, self._name, offset, shortcut)
        return Segments(self._connection, lambda at: self._consume(at, PREFETCH)).read(offset)

    async def write(self, marker: Marker) -> None:
        headers: dict[str, Any] = {HEADER: msgspec.json.encode(marker).decode()}
        message = aio_pika.Message(b"", content_type=broker.NDJSON, headers=headers)
        exchange = await self._channel.get_exchange(MARKERS_EXCHANGE, ensure=False)
        await exchange.publish(message, "", mandatory=True)

    async def find_end(self, marker: Marker) -> int:
        """Write `marker`, and return its offset."""
        async with aclosing(self._consume("next", PREFETCH, marker)) as batches:
            while True:
                for message in await anext(batches):
                    if message.marker == marker:
                        return message.offset

    async def offset_at(self, time: float) -> int:
        """The first offset written at or after `time`, by the broker's clock. May wait for it."""
        return await self._first_from(datetime.fromtimestamp(max(time, 0), UTC))

    async def first_offset(self) -> int:
        return await self._first_from("first")

    async def closed(self) -> None:
        """Raise once the connection is lost."""
        channel = await self._channel.get_underlay_channel()
        with suppress(Exception):
            await channel.closing
        raise Unavailable("RabbitMQ", "the connection was lost")

    async def _first_from(self, start: str | datetime) -> int:
        async with aclosing(self._consume(start, 1)) as batches:
            return (await anext(batches))[0].offset

    async def _consume(
        self, start: int | str | datetime, prefetch: int, then_write: Marker | None = None
    ) -> Batches:
        # aio-pika's own message objects would double the cost of reading.
        channel = await (await self._connection.channel()).get_underlay_channel()
        arrived: list[DeliveredMessage] = []
        woken, ended = asyncio.Event(), asyncio.Event()

        async def on_message(delivery: DeliveredMessage) -> None:
            arrived.append(delivery)
            woken.set()

        def on_end(cause: object) -> None:
            if isinstance(cause, asyncio.Future) and not cause.cancelled():
                cause.exception()  # Or asyncio would log it as unseen.
            ended.set()
            woken.set()

        channel.closing.add_done_callback(on_end)
        channel.on_consumer_cancel_callbacks.add(on_end)
        await channel.basic_qos(prefetch_count=prefetch)
        await channel.basic_consume(EVENTS_STREAM, on_message, arguments={"x-stream-offset": start})
        if then_write:
            await self.write(then_write)
        try:
            while not ended.is_set():
                await woken.wait()
                woken.clear()
                if arrived:
                    batch, arrived[:] = arrived[:], []
                    yield list(map(_message, batch))
                    await channel.basic_ack(cast(int, batch[-1].delivery_tag), multiple=True)
            raise Unavailable("RabbitMQ", "the stream was deleted, or its node stopped")
        finally:
            with suppress(*BROKER_ERRORS):
                async with asyncio.timeout(1):
                    await channel.close()


async def _declare_markers_exchange(channel: AbstractChannel) -> None:
    exchange = await channel.declare_exchange(MARKERS_EXCHANGE, "fanout", durable=True)
    await (await channel.get_queue(EVENTS_STREAM, ensure=False)).bind(exchange)


def _message(delivery: DeliveredMessage) -> Message:
    properties = delivery.header.properties
    headers: dict[str, Any] = properties.headers or {}
    offset = headers.pop("x-stream-offset")
    message = message_of(offset, delivery.body, properties.content_type, headers)
    texts = filter(None, (delivery.exchange, delivery.routing_key, *_texts_of(properties)))
    labels = sum(map(len, texts)) + (len(str(headers)) if headers else 0)
    message.stored_size = _STORED_AROUND + labels + len(delivery.body)
    return message
