"""Following the stream without a silent gap, across lost connections and a replaced stream."""

import asyncio
import math
import time
from contextlib import aclosing
from typing import Protocol

import structlog

from handrail.errors import Unavailable, describe
from handrail_service.process.background import Alarm, cancel_all
from handrail_service.stream.log import Log, OpenLog
from handrail_service.stream.markers import Bookmark, Lineage, Marker
from handrail_service.stream.message import Message

LONGEST_TICK = 5.0
SHORTEST_TICK = 0.02

log = structlog.get_logger()


class StreamBroken(Exception):
    """What comes next does not follow what we have read."""


class Sink(Protocol):
    """What a follower hands the stream to."""

    @property
    def position(self) -> int:
        """How far the sink has come. While this moves, a late marker is no sign of trouble."""

    async def begin(self, stream: Log, end: int) -> int:
        """With no place to go on from, choose the offset to start at. `end` is the latest."""

    async def take(self, messages: list[Message]) -> None:
        """Take messages that follow one another in the stream.

        A lost connection cancels this call, and the same messages come again: skip the lines up
        to `position`.
        """

    def take_at_once(self, message: Message) -> bool:
        """Take the next message without waiting, or return False to have it through `take`.

        For a message that arrives alone, this is much cheaper than waking a task.
        """

    def mark_time(self, offset: int, time: float) -> None:
        """Learn that all before `offset` was published by `time`."""

    def go_live(self, epoch: str) -> None:
        """The follower has caught up, for the first time since it was made or lost its place."""

    def miss(self, offset: int) -> None:
        """A batch that ends at `offset` could not be read. The stream goes on after it."""

    def lose_place(self) -> None:
        """Events may have been missed. `begin` comes next."""


class Follower:
    """Writes a marker every `tick` seconds, and lets the broker be silent for `timeout`.

    Other replicas may give the stream a new name. That loses the follower its place, unless it
    `takes_new_names`: then positions keep their meaning, and only the bookmark's epoch changes.
    """

    def __init__(
        self,
        open_log: OpenLog,
        sink: Sink,
        *,
        timeout: float,
        tick: float = LONGEST_TICK,
        bookmark: Bookmark | None = None,
        takes_new_names: bool = False,
    ) -> None:
        self.resets = self.unreadable = 0
        self._takes_new_names = takes_new_names
        self._open_log = open_log
        self._sink = sink
        self._timeout = timeout
        self._tick = min(LONGEST_TICK, tick)
        self._lineage = Lineage(bookmark)
        self._next_offset = bookmark.next_offset if bookmark else 0
        self._is_live = False
        self._trouble: str | None = "not connected yet"
        self._awaited: Marker | None = None
        self._returned = asyncio.Event()
        self._behind_since: float | None = time.monotonic()
        self._last_lag = 0.0
        self._hurry = Alarm()
        self._awaited_since = self._read_until = -math.inf

    @property
    def is_ready(self) -> bool:
        return self._trouble is None

    @property
    def lag(self) -> float:
        """How long our last marker took to come back, or the present one has taken."""
        waited = time.monotonic() - self._behind_since if self._behind_since else 0
        return max(self._last_lag, waited)

    @property
    def bookmark(self) -> Bookmark | None:
        """The place after all that the sink has taken whole. None until the epoch is known."""
        epoch, last = self._lineage.epoch, self._lineage.last
        return Bookmark(epoch, last, self._next_offset) if epoch and last else None

    async def check(self) -> None:
        if self._trouble:
            raise Unavailable("RabbitMQ", self._trouble)

    async def catch_up(self, leeway: float = 0) -> None:
        """Return once all that the stream held `leeway` seconds ago has been read."""
        wanted = time.monotonic() - leeway
        while self._read_until < wanted:
            self._hurry.ring()
            await self._returned.wait()

    async def follow(self) -> None:
        """Follow the stream until the connection fails. The next call goes on from there."""
        try:
            async with self._open_log() as stream:
                await self._follow(stream)
        except StreamBroken as error:
            log.warning("stream_broken", cause=str(error))
        except Unavailable as error:
            self._trouble = str(error).partition(": ")[2]
            raise

    async def _follow(self, stream: Log) -> None:
        tasks = [asyncio.create_task(stream.closed())]
        try:
            start = await self._find_start(stream)
            self._trouble = "catching up with the stream"
            tasks.append(asyncio.create_task(self._read(stream, start)))
            tasks.append(asyncio.create_task(self._keep_marking(stream)))
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if (task := done.pop()).cancelled():
                raise Unavailable("RabbitMQ", "the connection was lost")
            task.result()
        except StreamBroken:
            self._start_afresh()
            raise
        except BaseException as error:
            self._trouble = describe(error)
            raise
        finally:
            self._behind_since = self._behind_since or time.monotonic()
            await cancel_all(*tasks)

    def _start_afresh(self) -> None:
        self._trouble = "the stream was replaced or skipped"
        self.resets += 1
        self._lineage, self._is_live = Lineage(), False
        self._sink.lose_place()

    async def _find_start(self, stream: Log) -> int:
        async with asyncio.timeout(self._timeout):
            end = await stream.find_end(self._expect_marker())
            if self._lineage.epoch and self._lineage.last:
                if end < self._next_offset:
                    raise StreamBroken("the stream is shorter than it was")
                # Meeting our last marker again proves that this is the same stream, still whole.
                return self._lineage.last.offset
            self._lineage = Lineage()
            self._next_offset = await self._sink.begin(stream, end)
            return self._next_offset

    async def _read(self, stream: Log, start: int) -> None:
        proof = self._lineage.last

        def shortcut(message: Message) -> bool:
            is_plain = not proof and not message.marker and message.offset == self._next_offset
            if is_plain and self._sink.take_at_once(message):
                self._next_offset += 1
                return True
            return False

        async with aclosing(stream.read(start, shortcut)) as batches:
            async for batch in batches:
                plain: list[Message] = []
                expected = self._next_offset
                for message in batch:
                    if proof and message.offset >= proof.offset:
                        if not message.marker or message.marker.id != proof.id:
                            raise StreamBroken("the place that we had read to is gone")
                        proof = None
                    if message.offset < expected:
                        continue
                    if message.offset > expected:
                        await self._take(plain)
                        await self._check_hole(stream)
                    plain.append(message)
                    expected = message.offset + 1
                    if message.is_unreadable:
                        await self._take(plain)
                        self._on_unreadable(message.offset)
                    elif message.marker:
                        await self._take(plain)
                        self._on_marker(message.offset, message.marker)
                await self._take(plain)

    async def _take(self, messages: list[Message]) -> None:
        if messages:
            await self._sink.take(messages)
            self._next_offset = messages[-1].offset + 1
            messages.clear()

    async def _check_hole(self, stream: Log) -> None:
        # The broker spends offsets on its own records too; only retention loses events.
        if await stream.first_offset() > self._next_offset:
            raise StreamBroken("retention removed messages before we had read them")

    def _on_unreadable(self, offset: int) -> None:
        self.unreadable += self._is_live
        remedy = "set HANDRAIL_STREAM_URL, and compress with gzip or not at all"
        log.warning("unreadable_batch", offset=offset, remedy=remedy)
        self._sink.miss(offset)

    def _on_marker(self, offset: int, marker: Marker) -> None:
        self._lineage.read(offset, marker)
        if self._lineage.is_superseded:
            if not self._takes_new_names:
                raise StreamBroken("other replicas have given the stream a new name")
            self._lineage.take_new_name()
        self._sink.mark_time(offset, marker.time)
        if marker == self._awaited:
            if not self._is_live:
                self._is_live = True
                self._sink.go_live(self._lineage.settle())
            if self._trouble:
                log.info("following_stream", offset=offset)
            self._last_lag = time.monotonic() - (self._behind_since or 0)
            self._trouble = self._behind_since = None
            self._awaited, self._read_until = None, self._awaited_since
            self._returned.set()
            self._returned.clear()

    def _expect_marker(self) -> Marker:
        self._awaited, self._awaited_since = self._lineage.next_marker(), time.monotonic()
        self._behind_since = self._behind_since or time.monotonic()
        return self._awaited

    async def _keep_marking(self, stream: Log) -> None:
        while True:
            await self._wait_for_marker()
            await asyncio.sleep(SHORTEST_TICK)
            await self._hurry.wait(self._tick)
            async with asyncio.timeout(self._timeout):
                await stream.write(self._expect_marker())

    async def _wait_for_marker(self) -> None:
        while self._awaited:
            before = self._sink.position
            try:
                async with asyncio.timeout(self._timeout):
                    await self._returned.wait()
            except TimeoutError:
                if self._sink.position == before:
                    raise Unavailable("RabbitMQ", "the stream delivers nothing") from None
