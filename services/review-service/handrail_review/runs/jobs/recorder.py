"""Recording the event stream as run history, on one replica at a time."""

import asyncio
import secrets
import time
from contextlib import suppress
from datetime import timedelta

import structlog
from prometheus_client import Gauge

from handrail.backoff import backoff
from handrail.errors import Unavailable
from handrail_review.runs.commands.record import ROWS_AT_ONCE, Batch, FindErased, History
from handrail_review.runs.jobs.intake import TICK_SECONDS, Intake
from handrail_review.runs.progress import Progress
from handrail_review.runs.storage import lease, pruning
from handrail_review.settings import RUN_RETENTION, ReviewSettings
from handrail_service.process.background import cancel_all
from handrail_service.process.health import Health
from handrail_service.storage.database import Pool
from handrail_service.storage.writer import Conflict
from handrail_service.stream import Broker

# How soon a replica sees that nobody records.
LOOK_SECONDS = 1.0
# A pause makes a batch carry more events for the same overhead, and fewer versions of each step.
GATHER_SECONDS = 0.25
# So the longer a batch took to write, the longer the pause, up to a tick.
RESTS_FOR_EACH_SECOND_OF_WRITING = 8
LONGEST_RETRY_SECONDS = 5.0
PRUNE_SECONDS = 60.0

log = structlog.get_logger()


class Recorder:
    """`run` and `prune` go in the background. The service is ready whether or not they work."""

    def __init__(
        self, pool: Pool, find_erased: FindErased, settings: ReviewSettings, health: Health
    ) -> None:
        self._pool = pool
        self._settings = settings
        self._history = History(pool, timedelta(seconds=settings.run_retention), find_erased)
        self._broker = Broker(settings.amqp_url, settings.stream_url, "handrail-recorder")
        self._failures = 0
        self._lag = Gauge(
            "handrail_recorder_lag_seconds",
            "How far run history is behind the event stream",
            registry=health.registry,
        )
        self.jobs = [self.prune]
        if settings.run_retention:
            self.jobs.append(self.run)
            health.before_scrape(self._measure)

    async def run(self) -> None:
        while True:
            try:
                token = secrets.token_hex(16)
                if progress := await lease.take(self._pool, token):
                    await self._record(token, progress)
            except Conflict:
                log.info("recorder_replaced")
            except Unavailable as error:
                if not self._failures:
                    log.warning("recorder_paused", cause=str(error))
                self._failures += 1
                await asyncio.sleep(backoff(self._failures, longest=LONGEST_RETRY_SECONDS))
            else:
                await asyncio.sleep(LOOK_SECONDS)

    async def prune(self) -> None:
        # Turning the recorder off does not empty the history: what is there expires as usual.
        retention = timedelta(seconds=self._settings.run_retention or RUN_RETENTION)
        while True:
            started = time.monotonic()
            with suppress(Unavailable):
                if await pruning.prune(self._pool, retention):
                    # Half of the time is left for the recorder.
                    await asyncio.sleep(time.monotonic() - started)
                    continue
            await asyncio.sleep(min(PRUNE_SECONDS, LOOK_SECONDS + retention.total_seconds() / 8))

    async def _record(self, token: str, progress: Progress) -> None:
        """Record until something fails. The next replica to try starts from what is stored."""
        intake = Intake(self._settings, self._broker.open_log, progress)
        reading = asyncio.create_task(_follow(intake))
        next_token, rested_at = token, 0.0
        try:
            while not reading.done():
                if await intake.has_news.wait(TICK_SECONDS):
                    await intake.is_full.wait(max(GATHER_SECONDS, rested_at - time.monotonic()))
                token, next_token = next_token, secrets.token_hex(16)
                rested_at = await self._write(token, next_token, *intake.hand_over())
                if intake.follower.is_ready:
                    self._failures = 0
            await reading
        finally:
            await asyncio.gather(cancel_all(reading), self._give_up(token, next_token))

    async def _give_up(self, token: str, next_token: str) -> None:
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(1):
                await lease.give_up(self._pool, token, next_token)

    async def _write(self, token: str, next_token: str, batch: Batch, progress: Progress) -> float:
        """Returns the time until which to gather the next batch."""
        began, is_small = time.monotonic(), len(batch.entries) < ROWS_AT_ONCE
        await self._history.record(token, next_token, batch, progress)
        now = time.monotonic()
        rest = min(TICK_SECONDS, (now - began) * RESTS_FOR_EACH_SECOND_OF_WRITING)
        # The lease runs from when the write began, and only the next write renews it.
        return now if is_small else min(now + rest, began + lease.LEASE.total_seconds() / 2)

    async def _measure(self) -> None:
        self._lag.set((await lease.lag(self._pool)).total_seconds())


async def _follow(intake: Intake) -> None:
    try:
        while True:
            await intake.follower.follow()
    finally:
        intake.has_news.ring()
