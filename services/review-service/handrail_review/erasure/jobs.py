"""Working through erasures and searches on any replica, and seeing to what they leave behind."""

import asyncio
import math
import time
from contextlib import suppress
from functools import partial

from handrail_review.erasure.commands.erase import WHILE_WAITING, Batch
from handrail_review.erasure.commands.erasures import Erasures
from handrail_review.erasure.commands.mentions import Mentions
from handrail_review.erasure.storage import amounts as erased_amounts
from handrail_review.erasure.storage import erasures, mentions
from handrail_review.policies.policies import InForce
from handrail_review.reviews.storage.store import ReviewStore
from handrail_review.settings import ReviewSettings
from handrail_review.tool_link import ToolLink
from handrail_service.process.background import Alarm
from handrail_service.storage.database import Pool
from handrail_service.storage.writer import Conflict, Writer
from handrail_service.stream import OpenLog

TIDY_SECONDS = 60.0
AMOUNTS_AT_ONCE = 1000
# A search that its replica dropped is rare, and its lease must end first anyway.
SECONDS_BETWEEN_LOOKS = 5.0


class Eraser:
    def __init__(
        self,
        pool: Pool,
        writer: Writer,
        store: ReviewStore,
        tools: ToolLink,
        in_force: InForce,
        open_log: OpenLog,
        settings: ReviewSettings,
    ) -> None:
        self._pool = pool
        self._new_batch = partial(Batch, pool, writer, store, tools, in_force, open_log, settings)
        self._in_force = in_force
        self._open_log = open_log
        self._settings = settings
        self._new_erasure, self._new_search = Alarm(), Alarm()
        self.erasures = Erasures(pool, writer, tools, in_force, self._new_erasure)
        self.mentions = Mentions(pool, writer, tools, settings.run_retention > 0, self._new_search)
        self.jobs = [self.run, self.search, self.forget_amounts, self.watch_stream]

    async def run(self) -> None:
        by_age_too = self._settings.content_retention is not None
        while True:
            started = time.monotonic()
            if erasure := await erasures.take(self._pool, by_age_too):
                with suppress(Conflict):
                    await self._new_batch(erasure).run()
                # Half of the time is left to decisions, and to the recorder, whose lock it takes.
                await asyncio.sleep(time.monotonic() - started)
            else:
                await self._new_erasure.wait(WHILE_WAITING.total_seconds())

    async def search(self) -> None:
        is_waiting = False
        while True:
            started = time.monotonic()
            if mention := await mentions.take(self._pool):
                with suppress(Conflict):
                    await self.mentions.advance(mention)
                is_waiting |= mention.progress.waiting_for is not None
                # Two thirds of the time are left to decisions.
                await asyncio.sleep(2 * (time.monotonic() - started))
            elif not await mentions.drop_old(self._pool):
                rest = WHILE_WAITING.total_seconds() if is_waiting else SECONDS_BETWEEN_LOOKS
                is_waiting = False
                await self._new_search.wait(rest)

    async def forget_amounts(self) -> None:
        while True:
            windows = self._in_force.policies.windows
            async with self._pool.transaction() as transaction:
                count = await erased_amounts.forget_past(transaction, windows, AMOUNTS_AT_ONCE)
            if count < AMOUNTS_AT_ONCE:
                seconds = (max(1, window.total_seconds()) for window in windows.values())
                await asyncio.sleep(min([TIDY_SECONDS, *seconds]))

    async def watch_stream(self) -> None:
        """RabbitMQ drops whole segments, and later than its settings say, so only it can tell."""
        while True:
            ended = await erasures.oldest_in_stream(self._pool)
            # The broker counts in whole seconds.
            if ended and await self._holds_nothing_before(math.ceil(ended.timestamp())):
                await erasures.note_gone_from_stream(self._pool, ended)
            else:
                await asyncio.sleep(TIDY_SECONDS)

    async def _holds_nothing_before(self, moment: float) -> bool:
        with suppress(TimeoutError):  # Nothing has been written since.
            async with (
                self._open_log() as stream,
                asyncio.timeout(self._settings.stream_timeout),
            ):
                return await stream.offset_at(moment) <= await stream.first_offset()
        return False
