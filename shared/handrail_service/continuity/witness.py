"""Writing beats to RabbitMQ, and reading those of every replica.

They have a stream of their own, so that the tool runner's login need not read anyone's events.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractIncomingMessage

from handrail import broker
from handrail.errors import Unavailable, describe
from handrail_service.stream.properties import tolerate_odd_properties

STREAM = "handrail.beats"
HEADER = "handrail-beat"
PREFETCH = 256
SECONDS_OF_SILENCE = 8.0


class Witness:
    def __init__(self, channel: AbstractChannel, hear: Callable[[str], None]) -> None:
        self._channel = channel
        self._hear = hear
        self._awaited = ""
        self._returned = asyncio.Event()
        self._messages_read = 0

    async def write(self, header: str) -> None:
        """Returns once it has come back, and so all before it has been heard."""
        self._awaited = header
        self._returned.clear()
        message = aio_pika.Message(b"", headers={HEADER: header})
        async with asyncio.timeout(broker.CONFIRM_TIMEOUT):
            await self._channel.default_exchange.publish(message, STREAM)
        # A service that was away for long has many beats to read, so only silence is a failure.
        while not self._returned.is_set():
            read_before = self._messages_read
            try:
                async with asyncio.timeout(SECONDS_OF_SILENCE):
                    await self._returned.wait()
            except TimeoutError:
                if self._messages_read == read_before:
                    raise

    @property
    def is_lost(self) -> bool:
        return self._channel.is_closed

    async def on_message(self, message: AbstractIncomingMessage) -> None:
        self._messages_read += 1
        if isinstance(header := message.headers.get(HEADER), str):
            self._hear(header)
            if header == self._awaited:
                self._returned.set()
        await message.ack()


@asynccontextmanager
async def open_witness(
    amqp_urls: Sequence[str], since: datetime | None, hear: Callable[[str], None]
) -> AsyncIterator[Witness]:
    """On entry, `hear` has had every beat from `since`. It gets the later ones as they come."""
    tolerate_odd_properties()
    connection = await broker.connect(amqp_urls)
    try:
        async with asyncio.timeout(broker.CONFIRM_TIMEOUT):
            await broker.declare_queue(connection, STREAM, broker.STREAM_ARGUMENTS)
            channel = await connection.channel(on_return_raises=True)
            await channel.set_qos(prefetch_count=PREFETCH)
            stream = await channel.get_queue(STREAM, ensure=False)
            witness = Witness(channel, hear)
            await stream.consume(
                witness.on_message, arguments={"x-stream-offset": since or "first"}
            )
        # Write a message that is not a beat. Once it comes back, we have read to the end of the
        # stream.
        await witness.write(secrets.token_hex(8))
        yield witness
    except broker.BROKER_ERRORS as error:
        raise Unavailable("RabbitMQ", describe(error)) from None
    finally:
        await broker.close(connection)
