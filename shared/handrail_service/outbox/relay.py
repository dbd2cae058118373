"""Moving the outbox's events and resume messages to RabbitMQ."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager

import structlog
from prometheus_client import Gauge

from handrail import broker, tracing
from handrail.errors import Unavailable, describe
from handrail_service.outbox.broker_alarm import AlarmProbe
from handrail_service.outbox.consumer import Consumer, Failure
from handrail_service.outbox.messages import EVENTS_LANE, RESUME_LANE
from handrail_service.outbox.resume_relay import ResumeRelay
from handrail_service.outbox.table import Outbox
from handrail_service.process.background import in_background
from handrail_service.process.health import Health
from handrail_service.storage.database import Database, Queries, Row
from handrail_service.storage.pages import Listing

MAX_ROWS = 500
MAX_BYTES = 8 * 1024**2
# Finds the rows of a replica that died before it sent them.
SWEEP_SECONDS = 1.0
# Under load, a pause between rounds makes each one carry more rows for the same overhead.
GATHER_SECONDS = 0.02
# After a round this large the pause is longer: any round costs six round trips.
BUSY_ROWS = 25
BUSY_GATHER_SECONDS = 0.1
RETRY_SECONDS = 2.0

_TRY_LOCK = "SELECT pg_try_advisory_xact_lock(hashtext(:table))"
# `due_at` is ignored, since a later event must not overtake one that waits for a retry.
_IS_EVENT = f"lane = '{EVENTS_LANE}'"

log = structlog.get_logger()


class Relay:
    """`run` goes in the background; writers call `wake` after they commit.

    One replica relays at a time, which keeps each user's events in the order written.
    """

    def __init__(
        self, database: Database, outbox: Outbox, amqp_urls: Sequence[str], health: Health
    ) -> None:
        self._database = database
        self._table = outbox.table.fullname
        self._publisher = broker.Publisher(amqp_urls)
        self._consumer = Consumer(outbox, self._take_under_lock, self._send, SWEEP_SECONDS)
        self._resumes = ResumeRelay(database, outbox, amqp_urls)
        self._oldest: Listing[Row] = Listing(
            f"SELECT id, lane, address, body, trace, due_at FROM {self._table}",
            key="id",
            read=lambda row: row,
            newest_first=False,
            size="octet_length(body)",
        )
        self._age = Gauge(
            "handrail_outbox_oldest_seconds",
            "Age of the oldest message still to be sent",
            ["lane"],
            registry=health.registry,
        )
        self._probe = AlarmProbe(amqp_urls)
        self._blocked = Gauge(
            "handrail_broker_blocked",
            "Whether RabbitMQ takes no messages, as under a memory or disk alarm",
            registry=health.registry,
        )
        health.before_scrape(self._look_for_alarm)
        health.needs("rabbitmq", self._publisher.check)
        health.before_scrape(self._measure)

    def wake(self, lanes: Collection[str]) -> None:
        """`lanes` are those of the outbox that have gained messages."""
        if EVENTS_LANE in lanes:
            self._consumer.wake()
        if RESUME_LANE in lanes:
            self._resumes.wake()

    async def run(self) -> None:
        try:
            async with in_background(self._consumer.run, self._resumes.run):
                await asyncio.Event().wait()
        finally:
            await asyncio.gather(self._publisher.close(), self._probe.close())

    @asynccontextmanager
    async def _take_under_lock(self) -> AsyncIterator[tuple[Queries, list[Row]]]:
        while True:
            await self._publisher.check()
            async with self._database.transaction() as connection:
                if await connection.value(_TRY_LOCK, table=self._table):
                    # The rows are not locked, so a slow broker never holds up a decision.
                    due = await self._oldest.page(
                        connection, [_IS_EVENT], limit=MAX_ROWS, max_bytes=MAX_BYTES
                    )
                    yield connection, due.items
                    break
            # Another replica has the lock, and may have read before our commit.
            await asyncio.sleep(GATHER_SECONDS)
        if due.items and due.next_cursor is None:
            is_busy = len(due.items) >= BUSY_ROWS
            await asyncio.sleep(BUSY_GATHER_SECONDS if is_busy else GATHER_SECONDS)

    async def _send(self, rows: list[Row]) -> list[Failure | None]:
        events: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            events[row["address"]].append(row)
        sent: set[int] = set()
        sending = [self._send_events(user, theirs, sent) for user, theirs in events.items()]
        failure = None
        for error in filter(None, await asyncio.gather(*sending, return_exceptions=True)):
            if not isinstance(error, Unavailable | TimeoutError | asyncio.CancelledError):
                raise error
            failure = Failure(describe(error), RETRY_SECONDS)
        if failure:
            log.warning("messages_postponed", count=len(rows) - len(sent), cause=failure.cause)
        return [None if row["id"] in sent else failure for row in rows]

    async def _send_events(self, user_id: str, rows: list[Row], sent: set[int]) -> None:
        # Ends before PostgreSQL ends the idle transaction and, with it, our lock.
        async with asyncio.timeout(broker.CONFIRM_TIMEOUT + 1):
            for batch in broker.batches(rows, lambda row: len(row["body"])):
                with tracing.span("publish events", batch[0]["trace"]):
                    await self._publisher.publish_events(user_id, [row["body"] for row in batch])
                sent.update(row["id"] for row in batch)

    async def _look_for_alarm(self) -> None:
        self._blocked.set(await self._probe.is_blocked())

    async def _measure(self) -> None:
        oldest = await self._database.fetch(f"""
            SELECT lane, now() - min(created_at) AS age FROM {self._table}
            WHERE due_at IS NOT NULL GROUP BY lane
        """)
        ages = {row["lane"]: row["age"].total_seconds() for row in oldest}
        self._age.clear()
        for lane, seconds in ({EVENTS_LANE: 0, RESUME_LANE: 0} | ages).items():
            self._age.labels(lane).set(seconds)
