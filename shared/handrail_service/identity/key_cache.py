"""Remembering for a moment what an agent's key is, so that a busy agent costs few look-ups."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from handrail.errors import ApiError, Unavailable
from handrail.models import Key

# The tool runner asks the review service, so a revoked key lives for at most twice this.
SECONDS_CACHED = 0.75
# How often the key of a held request is checked again.
WATCH_SECONDS = 0.2
MAX_CACHED_KEYS = 4096

FindKey = Callable[[str], Coroutine[Any, Any, Key]]
"""Raises a 401 for a key that is unknown, revoked or expired."""


class KeyCache:
    def __init__(self, find: FindKey) -> None:
        self._find = find
        self._found: dict[str, tuple[float, asyncio.Task[Key]]] = {}
        self._watches: dict[str, _Watch] = {}

    async def find(self, secret: str) -> Key:
        now = time.monotonic()
        good_until, finding = self._found.get(secret, (0, None))
        if finding is None or now > good_until:
            if len(self._found) >= MAX_CACHED_KEYS:
                self._found.clear()
            finding = asyncio.create_task(self._find(secret))
            finding.add_done_callback(lambda done: self._forget_failure(secret, done))
            self._found[secret] = now + SECONDS_CACHED, finding
        return await asyncio.shield(finding)

    @asynccontextmanager
    async def while_in_force(self, secret: str) -> AsyncIterator[None]:
        """Interrupt the block with the key's 401, if the key is revoked or expires meanwhile."""
        watch = self._watches.get(secret)
        if watch is None or watch.task.done():
            watch = self._watches[secret] = _Watch(lambda: self.find(secret))
            watch.task.add_done_callback(lambda _: self._forget_watch(secret, watch))
        try:
            async with asyncio.timeout(None) as block:
                watch.blocks.add(block)
                try:
                    yield
                finally:
                    watch.blocks.remove(block)
        except TimeoutError:
            if watch.refusal and block.expired():
                raise watch.refusal from None
            raise

    def forget_all(self) -> None:
        self._found.clear()

    def _forget_failure(self, secret: str, done: asyncio.Task[Key]) -> None:
        if done.cancelled() or done.exception():
            self._found.pop(secret, None)

    def _forget_watch(self, secret: str, watch: "_Watch") -> None:
        if self._watches.get(secret) is watch:
            del self._watches[secret]


class _Watch:
    """One for all of a key's requests, since thousands may be held."""

    def __init__(self, check: Callable[[], Coroutine[Any, Any, Key]]) -> None:
        self.blocks: set[asyncio.Timeout] = set()
        self.refusal: ApiError | None = None
        self.task = asyncio.create_task(self._run(check))

    async def _run(self, check: Callable[[], Coroutine[Any, Any, Key]]) -> None:
        try:
            await asyncio.sleep(WATCH_SECONDS)
            while self.blocks:
                with suppress(Unavailable):
                    await check()
                await asyncio.sleep(WATCH_SECONDS)
        except ApiError as refusal:
            self.refusal = refusal
            for block in self.blocks:
                block.reschedule(0)
