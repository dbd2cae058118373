"""Moving the outbox's resume messages to their queues, apart from events and from each other."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta

import structlog

from handrail import broker, tracing
from handrail.errors import Unavailable, describe
from handrail_service.outbox.consumer import Consumer, Failure, all_at_once, leasing
from handrail_service.outbox.messages import RESUME_LANE
from handrail_service.outbox.table import Outbox
from handrail_service.process.background import in_background
from handrail_service.storage.database import Database, Row

SWEEP_SECONDS = 1.0
RETRY_SECONDS = 2.0
GATHER_SECONDS = 0.03
_SEND_SECONDS = broker.CONFIRM_TIMEOUT + 1
_FIRST_SLOW_ATTEMPT = 2

log = structlog.get_logger()


class ResumeRelay:
    """Has two consumers, so that one queue's trouble does not delay the messages of others.

    The quick one sends to queues that are known to exist. The slow one takes each message whose
    queue must first be declared, or has refused it.
    """

    def __init__(self, database: Database, outbox: Outbox, amqp_urls: Sequence[str]) -> None:
        self._publisher = broker.Publisher(amqp_urls)

        def consumer(
            which: str, order: str, most: int, send: Callable[[Row], Awaitable[Failure | None]]
        ) -> Consumer:
            statement = outbox.lease(f"lane = '{RESUME_LANE}' AND {which}", order)
            take = leasing(
                database, statement, most=most, lease=timedelta(seconds=_SEND_SECONDS + 1)
            )
            return Consumer(outbox, take, all_at_once(send), SWEEP_SECONDS, GATHER_SECONDS)

        self._quick = consumer("attempts = 0", "id", 500, self._send_if_declared)
        # Messages that were never refused go first, or a full queue would take every attempt.
        self._slow = consumer("attempts > 0", "attempts > 1, due_at", 4, self._send_slowly)
        self.wake = self._quick.wake

    async def run(self) -> None:
        try:
            async with in_background(self._quick.run, self._slow.run):
                await asyncio.Event().wait()
        finally:
            await self._publisher.close()

    async def _send_if_declared(self, row: Row) -> Failure | None:
        if self._publisher.has_declared(row["address"]):
            return await self._send(row)
        # Wake the slow consumer after a pause, in which the failure below is stored and the row
        # becomes its own.
        asyncio.get_running_loop().call_later(GATHER_SECONDS, self._slow.wake)
        return Failure("Its queue is yet to be declared", retry_in=0)

    async def _send_slowly(self, row: Row) -> Failure | None:
        if row["attempts"] == _FIRST_SLOW_ATTEMPT:
            # More untried messages may wait behind it, and must not wait for the next sweep.
            self._slow.wake()
        return await self._send(row)

    async def _send(self, row: Row) -> Failure | None:
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                with tracing.span("publish resume", row["trace"]):
                    await self._publisher.publish_resume(row["address"], row["body"])
        except (Unavailable, TimeoutError) as error:
            log.warning("resume_message_postponed", queue=row["address"], cause=describe(error))
            return Failure(describe(error), RETRY_SECONDS)
        return None
