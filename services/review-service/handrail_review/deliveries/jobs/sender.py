"""Sending the outbox's webhooks and messages, each destination on its own."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from functools import partial

import structlog
from prometheus_client import Counter, Gauge

from handrail import tracing
from handrail.backoff import backoff
from handrail_review.deliveries import storage as deliveries
from handrail_review.deliveries.addresses import UNKNOWN_ADDRESS, WEBHOOK_LANE, Address
from handrail_review.deliveries.jobs.transports import (
    Gone,
    Hopeless,
    Throttled,
    Transport,
    Undelivered,
)
from handrail_review.schema import outbox
from handrail_review.settings import DeliverySettings
from handrail_service.outbox.consumer import Consumer, Failure, leasing
from handrail_service.process.background import in_background
from handrail_service.process.health import Health
from handrail_service.storage.database import Database, Queries, Row

POLL_SECONDS = 0.5
TIDY_SECONDS = 60.0
# Between messages to people, so that telling a large group slows no request.
PERSONAL_REST_SECONDS = 0.05
# Beyond an attempt's time-out, after which another replica may take the row.
LEASE_MARGIN = 5.0
# While a change of the file rolls out, another replica may still know an address that we do not.
UNKNOWN_ADDRESS_GRACE = timedelta(minutes=10)

log = structlog.get_logger()


class Sender:
    def __init__(
        self,
        database: Database,
        transports: dict[Address, Transport],
        settings: DeliverySettings,
        health: Health,
    ) -> None:
        self._database = database
        self._transports = transports
        self._personal: dict[Address, Transport] = {}
        self._replaced: list[Transport] = []
        self._changed = asyncio.Event()
        self._settings = settings
        self._rests_until: dict[Address, float] = defaultdict(float)
        self._attempts = Counter(
            "handrail_delivery_attempts",
            "Attempts at webhooks and messages",
            ["kind", "result"],
            registry=health.registry,
        )
        self._failed = Gauge(
            "handrail_deliveries_failed",
            "Webhooks and messages that were given up, and wait for an admin",
            registry=health.registry,
        )
        health.before_scrape(self._measure)

    def use(self, transports: dict[Address, Transport]) -> None:
        self._replaced += (
            each for to, each in self._transports.items() if to not in self._personal
        )
        self._transports = transports | self._personal
        self._changed.set()

    def reach_people_by(self, transports: dict[Address, Transport]) -> None:
        """Add the transports for mail and Slack. Call it before `run`; a reload keeps them."""
        self._personal = transports
        self._transports = self._transports | transports

    async def run(self) -> None:
        lanes: dict[Address, AsyncExitStack] = {}
        try:
            async with in_background(self._tidy):
                while True:
                    self._changed.clear()
                    await self._follow_the_file(lanes)
                    await self._close_replaced()
        finally:
            await asyncio.gather(*(lane.aclose() for lane in lanes.values()))
            for transport in (*self._replaced, *self._transports.values()):
                await transport.close()

    async def _follow_the_file(self, lanes: dict[Address, AsyncExitStack]) -> None:
        """An address that stays is not disturbed."""
        for to in lanes.keys() - self._transports.keys():
            await lanes.pop(to).aclose()
        for to in self._transports.keys() - lanes.keys():
            lanes[to] = AsyncExitStack()
            await lanes[to].enter_async_context(in_background(self._to(to).run))

    async def _close_replaced(self) -> None:
        """Wait for the next reload.

        Meanwhile close the old transports, once their attempts have ended.
        """
        try:
            async with asyncio.timeout(self._settings.delivery_timeout):
                await self._changed.wait()
        except TimeoutError:
            replaced, self._replaced = self._replaced, []
            for transport in replaced:
                await transport.close()
            await self._changed.wait()

    def _to(self, to: Address) -> Consumer:
        lease = leasing(
            self._database,
            deliveries.LEASE,
            lane=to.lane,
            address=to.name,
            # People read messages in order; a webhook's receiver has timestamps.
            most=self._settings.webhook_concurrency if to.lane == WEBHOOK_LANE else 1,
            lease=timedelta(seconds=self._settings.delivery_timeout + LEASE_MARGIN),
        )

        @asynccontextmanager
        async def take() -> AsyncIterator[tuple[Queries, list[Row]]]:
            await asyncio.sleep(max(0, self._rests_until[to] - time.monotonic()))
            async with lease() as taken:
                yield taken

        rest = PERSONAL_REST_SECONDS if to in self._personal else 0
        return Consumer(outbox, take, partial(self._round, to), POLL_SECONDS, rest)

    async def _round(self, to: Address, rows: list[Row]) -> list[Failure | None]:
        if to.lane == WEBHOOK_LANE and await deliveries.is_gone(self._database, to):
            return [Failure(deliveries.GONE, None)] * len(rows)
        return await asyncio.gather(*(self._deliver(to, row) for row in rows))

    async def _deliver(self, to: Address, row: Row) -> Failure | None:
        refusal = await self._send(to, row)
        self._attempts.labels(to.lane, "failed" if refusal else "delivered").inc()
        if refusal is None:
            return None
        settings, attempts = self._settings, row["attempts"]
        cause = deliveries.GONE if isinstance(refusal, Gone) else str(refusal)
        given_up = isinstance(refusal, Hopeless) or attempts >= settings.delivery_attempts
        log.warning(
            "delivery_failed", id=row["id"], destination=to.name, cause=cause, given_up=given_up
        )
        pause = backoff(attempts, settings.delivery_first_retry, settings.delivery_longest_retry)
        if isinstance(refusal, Throttled):
            pause = max(pause, refusal.seconds or 0)
            self._rest(to, refusal.seconds or settings.delivery_first_retry)
        return Failure(cause, None if given_up else pause)

    def _rest(self, to: Address, seconds: float) -> None:
        until = time.monotonic() + min(seconds, self._settings.delivery_longest_retry)
        self._rests_until[to] = max(until, self._rests_until[to])

    async def _send(self, to: Address, row: Row) -> Undelivered | None:
        # The same on every attempt, and unique even beside a database that was restored.
        message_id = f"msg_{row['id']}_{row['created_at']:%Y%m%d%H%M%S%f}"
        try:
            async with asyncio.timeout(self._settings.delivery_timeout):
                with tracing.span(f"deliver {to.lane}", row["trace"]):
                    await self._transports[to].send(message_id, row["body"])
        except TimeoutError:
            return Undelivered(f"No answer in {self._settings.delivery_timeout:g} s")
        except Undelivered as refusal:
            return refusal
        except Exception as error:
            # Its text may quote the address.
            return Undelivered(f"Sending failed with {type(error).__name__}")
        return None

    async def _tidy(self) -> None:
        database = self._database.unhurried
        retention = timedelta(seconds=self._settings.delivery_retention)
        while True:
            await deliveries.give_up_others(
                database, self._transports, UNKNOWN_ADDRESS_GRACE, UNKNOWN_ADDRESS
            )
            if dropped := await deliveries.drop_older(database, retention):
                log.warning("deliveries_dropped", count=dropped, cause="past their retention")
            await asyncio.sleep(TIDY_SECONDS)

    async def _measure(self) -> None:
        self._failed.set(await deliveries.count_given_up(self._database.unhurried))
