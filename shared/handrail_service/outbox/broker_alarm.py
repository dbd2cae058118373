"""Short of memory or disk, RabbitMQ still lets clients sign in, but takes no message from them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import aio_pika

from handrail import broker
from handrail.errors import Unavailable
from handrail_service.process.background import cancel_all

PATIENCE = 2.0
_NO_QUEUE = "handrail.probe"


class AlarmProbe:
    """Publishes a message to no queue, and sees whether the broker confirms it."""

    def __init__(self, urls: Sequence[str]) -> None:
        self._urls = urls
        self._attempt: asyncio.Task[None] | None = None
        self._is_unconfirmed = False

    async def is_blocked(self) -> bool:
        # A blocked broker does not notice a client leave, so one attempt waits out the alarm.
        if self._attempt is None or self._attempt.done():
            self._attempt = asyncio.create_task(self._publish())
        await asyncio.wait([self._attempt], timeout=PATIENCE)
        return self._is_unconfirmed

    async def close(self) -> None:
        if self._attempt:
            await cancel_all(self._attempt)

    async def _publish(self) -> None:
        # Any other trouble is for other checks to report.
        with suppress(Unavailable, ValueError, *broker.BROKER_ERRORS):
            connection = await broker.connect(self._urls)
            try:
                exchange = (await connection.channel()).default_exchange
                self._is_unconfirmed = True
                # The broker stops reading just before a body, so an empty message would pass.
                await exchange.publish(aio_pika.Message(b"?"), _NO_QUEUE, mandatory=False)
            finally:
                self._is_unconfirmed = False
                await broker.close(connection)
