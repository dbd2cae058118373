"""Sending the outbox's records of calls to the audit log, in batches."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

import structlog

from handrail import jsontext
from handrail.errors import ApiError, Unavailable, describe
from handrail_service.internal.call_records import MAX_RECORDS
from handrail_service.outbox.consumer import Consumer, Failure
from handrail_service.process.background import in_background
from handrail_service.storage.database import Database, Queries, Row
from handrail_tools.audit import storage
from handrail_tools.audit.shortening import without_bulk, without_content
from handrail_tools.review_link import ReviewLink
from handrail_tools.schema import outbox

# No call wakes the sender, so a busy runner makes a few requests a second and not one a call.
POLL_SECONDS = 0.5
GATHER_SECONDS = 0.1
TIDY_SECONDS = 60.0

log = structlog.get_logger()


class CallRecorder:
    """The review service drops a record that it has already, so replicas need no lease."""

    def __init__(self, database: Database, reviews: ReviewLink, retention: float) -> None:
        self._database = database
        self._reviews = reviews
        self._retention = retention
        self._last_cause: str | None = None

    async def run(self) -> None:
        async with in_background(self._drop_old_content):
            await Consumer(
                outbox, self._take, self._try_to_send, POLL_SECONDS, GATHER_SECONDS
            ).run()

    async def _drop_old_content(self) -> None:
        """Take the arguments and result out of each unsent record whose retention has ended."""
        after = 0
        while True:
            expired = await self._database.now() - timedelta(seconds=self._retention)
            old = await storage.made_before(self._database, expired, after)
            for id, body in old.items():
                if (bare := jsontext.dumps(without_content(jsontext.loads_trusted(body)))) != body:
                    await storage.replace(self._database, id, bare)
            after = max(old, default=after)
            await asyncio.sleep(GATHER_SECONDS if old else min(TIDY_SECONDS, self._retention))

    @asynccontextmanager
    async def _take(self) -> AsyncIterator[tuple[Queries, list[Row]]]:
        yield self._database, await storage.oldest(self._database, MAX_RECORDS)

    async def _try_to_send(self, rows: list[Row]) -> list[Failure | None]:
        """Every failure is retried, since a refusal means a wrong key or address."""
        try:
            await self._send([row["body"] for row in rows])
        except (Unavailable, ApiError) as error:
            if (cause := ascii(describe(error))) != self._last_cause:
                log.warning("call_records_postponed", cause=cause)
            self._last_cause = cause
            return [Failure(cause, POLL_SECONDS)] * len(rows)
        self._last_cause = None
        return [None] * len(rows)

    async def _send(self, records: list[bytes]) -> None:
        try:
            await self._reviews.record_calls(records)
        except ApiError as refusal:
            if refusal.status != 413:
                raise
            if half := len(records) // 2:
                await self._send(records[:half])
                await self._send(records[half:])
            else:
                small = without_bulk(jsontext.loads_trusted(records[0]))
                await self._reviews.record_calls([jsontext.dumps(small)])
