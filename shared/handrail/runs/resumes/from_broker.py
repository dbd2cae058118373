"""Consuming a resume queue from RabbitMQ."""

import asyncio
import logging
from collections import Counter
from contextlib import suppress
from weakref import WeakSet

from aio_pika.abc import AbstractConnection, AbstractIncomingMessage
from pydantic import ValidationError

from handrail import broker, tracing
from handrail.backoff import backoff
from handrail.errors import Unavailable, describe
from handrail.models import ResumeMessage
from handrail.runs.resumes.handling import Handling, seconds_until_retry

log = logging.getLogger("handrail")

# Unless a policy says otherwise, RabbitMQ drops a message after 20 redeliveries.
_RENEW_AFTER_REDELIVERIES = 10
_MAX_COUNTED_MESSAGES = 10_000

_Handlers = dict[bytes, asyncio.Task[bool]]
"""For the body of a message, the task that handles it."""


class FromBroker:
    def __init__(self, queue: str, handling: Handling, urls: list[str]) -> None:
        self._queue = queue
        self._handling = handling
        self._urls = urls
        self._publisher = broker.Publisher(urls)
        self._taken_back: _Handlers = {}
        self._failures: Counter[bytes] = Counter()

    async def serve(self) -> None:
        """Serve until cancelled, connecting again whenever the broker is lost."""
        failures = 0
        try:
            while True:
                try:
                    connection = await broker.connect(self._urls)
                    try:
                        await self._consume(connection)
                    finally:
                        await broker.close(connection)
                    failures, cause = 1, "the connection or the queue was lost"
                except (Unavailable, *broker.BROKER_ERRORS) as error:
                    failures, cause = failures + 1, describe(error)
                log.warning("Reconnecting to the resume queue %r: %s", self._queue, cause)
                await asyncio.sleep(backoff(failures))
        finally:
            await self._handling.stop()
            await self._publisher.close()

    async def _consume(self, connection: AbstractConnection) -> None:
        over = asyncio.Event()
        held: _Handlers = {}
        answers: WeakSet[asyncio.Task[None]] = WeakSet()

        async def receive(message: AbstractIncomingMessage) -> None:
            if not over.is_set():
                answers.add(self._handling.start(self._answer(message, held)))

        async with asyncio.timeout(broker.CONFIRM_TIMEOUT):
            prefetch = self._handling.concurrency
            queue = await broker.open_resume_queue(connection, self._queue, prefetch)
            await broker.set_when_lost(queue, over)
            await queue.consume(receive)
        try:
            await over.wait()
        except asyncio.CancelledError:
            over.set()
            await self._handling.drain()
            raise
        # The broker will deliver these messages again, and each is then given to the handler that
        # still runs. Restarting a handler that outlasts the broker's time-out would never end.
        if len(self._taken_back) >= _MAX_COUNTED_MESSAGES:
            self._taken_back.clear()
        self._taken_back |= {body: task for body, task in held.items() if not task.done()}
        for answer in answers:
            answer.cancel()

    async def _answer(self, message: AbstractIncomingMessage, held: _Handlers) -> None:
        count = message.headers.get("x-delivery-count")
        redeliveries = count if isinstance(count, int) else 0
        try:
            resume = ResumeMessage.model_validate_json(message.body)
        except ValidationError:
            log.error("Dropped from the resume queue %r: not a resume message", self._queue)
            handled = True
        else:
            parent = message.headers.get(tracing.HEADER)
            with tracing.span("resume", parent if isinstance(parent, str) else None):
                # Before handling, since a handler that kills the process uses up deliveries too.
                is_worn = redeliveries >= _RENEW_AFTER_REDELIVERIES
                renewed = is_worn and await self._renew(message.body)
                handled = renewed or await self._handle_once(resume, message.body, held)
        handled = handled or await self._try_later(message.body)
        # On a lost connection the broker brings the message back by itself.
        with suppress(*broker.BROKER_ERRORS):
            await (message.ack() if handled else message.reject(requeue=True))

    async def _try_later(self, body: bytes) -> bool:
        """Send a copy to the back: a rejected message returns to the front, ahead of all others."""
        if len(self._failures) >= _MAX_COUNTED_MESSAGES:
            self._failures.clear()
        self._failures[body] += 1
        await asyncio.sleep(seconds_until_retry(self._failures[body]))
        return await self._renew(body)

    async def _renew(self, body: bytes) -> bool:
        """Queue a copy, whose deliveries are counted from nought."""
        try:
            await self._publisher.publish_resume(self._queue, body)
        except Unavailable:
            return False
        return True

    async def _handle_once(self, resume: ResumeMessage, body: bytes, held: _Handlers) -> bool:
        earlier = self._taken_back.pop(body, None)
        held[body] = earlier or self._handling.start(self._handling.handle(resume))
        handled = await asyncio.shield(held[body])
        held.pop(body, None)
        return handled
