"""Taking resume messages from the review service, which lends each for a minute at a time."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Literal

from handrail.backoff import backoff
from handrail.errors import ApiError, HandrailError, Unavailable
from handrail.models.resumes import (
    LEASE_SECONDS,
    MAX_RECEIPTS,
    MAX_TAKEN,
    TakenResume,
    TakenResumes,
)
from handrail.rest import REQUEST_TIMEOUT, RestClient, long_poll, path_segment
from handrail.runs.resumes.handling import Handling, seconds_until_retry

log = logging.getLogger("handrail")

_SECONDS_BETWEEN_RENEWALS = LEASE_SECONDS / 4
# After that, another worker gets its turn at a message that keeps failing here.
_SECONDS_OF_RETRIES = 60.0
_SECONDS_OF_A_TAKE = 25


class _QueueClient(RestClient):
    _service = "The review service"
    _url_variable = "HANDRAIL_REVIEW_URL"

    async def take(self, queue: str, limit: int) -> list[TakenResume]:
        async def ask(seconds: float) -> list[TakenResume]:
            query = {"wait": seconds, "limit": limit}
            path = f"/api/resumes/{path_segment(queue)}/take"
            answer = await self._request("POST", path, None, query, REQUEST_TIMEOUT + seconds)
            return TakenResumes.model_validate(answer).items

        return await long_poll(ask, bool, _SECONDS_OF_A_TAKE)

    async def tell(
        self, queue: str, word: Literal["renew", "done"], receipts: Iterable[str]
    ) -> None:
        path, every = f"/api/resumes/{path_segment(queue)}/{word}", list(receipts)
        try:
            for start in range(0, len(every), MAX_RECEIPTS):
                await self._request("POST", path, {"receipts": every[start : start + MAX_RECEIPTS]})
        except HandrailError as error:
            log.warning("Messages of the resume queue %r may come again: %s", queue, error)


class OverHttp:
    def __init__(self, queue: str, handling: Handling) -> None:
        self._queue = queue
        self._handling = handling
        self._client = _QueueClient()
        self._held: set[str] = set()
        self._busy = 0
        """The held messages that are not resting between two tries."""
        self._changed = asyncio.Event()
        self._stopping = asyncio.Event()

    async def serve(self) -> None:
        async with self._client:
            renewing = asyncio.create_task(self._renew())
            try:
                await self._take()
            finally:
                self._stopping.set()
                try:
                    await self._handling.drain()
                finally:
                    renewing.cancel()
                    await self._handling.stop()

    async def _take(self) -> None:
        failures = 0
        while True:
            await self._until(lambda: self._room > 0)
            try:
                taken = await self._client.take(self._queue, min(self._room, MAX_TAKEN))
            except (Unavailable, ApiError) as error:
                if isinstance(error, ApiError) and error.status < 500 and error.status != 429:
                    raise
                log.warning("Cannot take from the resume queue %r: %s", self._queue, error)
                await asyncio.sleep(backoff(failures := failures + 1))
                continue
            failures = 0
            for each in taken:
                self._held.add(each.receipt)
                self._handling.start(self._answer(each))
            # Let the new tasks start, so that `_room` counts them as busy.
            await asyncio.sleep(0)

    @property
    def _room(self) -> int:
        concurrency = self._handling.concurrency
        return min(concurrency - self._busy, concurrency + MAX_RECEIPTS - len(self._held))

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_RENEWALS)
            await self._client.tell(self._queue, "renew", self._held)

    async def _answer(self, taken: TakenResume) -> None:
        try:
            if await self._handle_with_retries(taken):
                await self._client.tell(self._queue, "done", [taken.receipt])
        finally:
            self._held.discard(taken.receipt)
            self._changed.set()

    async def _handle_with_retries(self, taken: TakenResume) -> bool:
        failures, give_up_at = 0, time.monotonic() + _SECONDS_OF_RETRIES
        while not await self._handle(taken):
            failures += 1
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), seconds_until_retry(failures))
            if self._stopping.is_set() or time.monotonic() > give_up_at:
                return False
        return True

    async def _handle(self, taken: TakenResume) -> bool:
        await self._until(lambda: self._busy < self._handling.concurrency)
        self._busy += 1
        try:
            return await self._handling.handle(taken.message)
        finally:
            self._busy -= 1
            self._changed.set()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()
