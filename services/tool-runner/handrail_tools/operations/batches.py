"""Group commit: writes that arrive while one is under way share the next statement."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from handrail.errors import Unavailable

MAX_BATCH = 64

T = TypeVar("T")


class Batches(Generic[T]):
    """`write` takes some items and says of each whether it was saved. A lone item never waits."""

    def __init__(self, write: Callable[[list[T]], Awaitable[list[bool]]]) -> None:
        self._write = write
        self._waiting: list[tuple[T, asyncio.Future[bool]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def submit(self, item: T) -> bool:
        saved: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, saved))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        return await saved

    async def _write_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:MAX_BATCH], self._waiting[MAX_BATCH:]
            await self._settle(batch)

    async def _settle(self, batch: list[tuple[T, asyncio.Future[bool]]]) -> None:
        try:
            outcomes = await self._write([item for item, _ in batch])
        except Exception as error:
            if isinstance(error, Unavailable):
                # Those behind would only wait out the same outage in turn.
                batch, self._waiting = batch + self._waiting, []
            elif len(batch) > 1:
                # Nothing was saved, and one bad item must not fail its neighbours.
                for each in batch:
                    await self._settle([each])
                return
            for _, saved in batch:
                if not saved.done():
                    saved.set_exception(error)
        else:
            for (_, saved), outcome in zip(batch, outcomes, strict=True):
                if not saved.done():
                    saved.set_result(outcome)
