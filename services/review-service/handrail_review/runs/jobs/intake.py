"""From the stream's messages to batches for the history."""

import asyncio
import copy
import time
from contextlib import suppress

from handrail.models import ExecutionEventType
from handrail_review.runs.commands.record import Batch
from handrail_review.runs.events import entry_of
from handrail_review.runs.pauses import review_named_in
from handrail_review.runs.progress import Progress
from handrail_review.settings import ReviewSettings
from handrail_service.process.background import Alarm
from handrail_service.stream import (
    LONGEST_TICK,
    Follower,
    Log,
    Message,
    OpenLog,
    lines_of,
    plain_piece,
    position_of,
    read_event,
)
from handrail_service.stream.events import ENTRY_OVERHEAD

# Reading stops at a batch this large, and the rest waits in the stream.
BATCH_BYTES = 16 * 1024**2
# Reading this much takes about a millisecond. The pause after it leaves more to requests.
BYTES_BETWEEN_PAUSES = 64 * 1024
PAUSE_SECONDS = 0.002
TICK_SECONDS = 2.0
SHORT_PIECE_BYTES = 4096

# The start of this service's own notifications, which are common, and are not parsed whole.
_NOTIFICATION = b'{"event_type":"notification",'


class Intake:
    """The recorder's `Sink`."""

    def __init__(self, settings: ReviewSettings, open_log: OpenLog, progress: Progress) -> None:
        self.follower = Follower(
            open_log,
            self,
            timeout=settings.stream_timeout,
            tick=min(TICK_SECONDS, settings.replay_window / 8),
            bookmark=progress.bookmark,
            takes_new_names=True,
        )
        self.has_news = Alarm()
        self.is_full = Alarm()
        self._has_room = Alarm()
        self._settings = settings
        self._progress = progress
        self._published_after = progress.time or 0
        self._batch = Batch()

    def hand_over(self) -> tuple[Batch, Progress]:
        """All that was read since the last call, and how far that reaches."""
        batch, self._batch = self._batch, Batch()
        self._has_room.ring()
        self._progress.bookmark = self.follower.bookmark
        return batch, copy.deepcopy(self._progress)

    @property
    def position(self) -> int:
        return self._progress.position

    async def begin(self, stream: Log, end: int) -> int:
        # The stream's name is in the markers of replicas that may tick less often than we.
        oldest = time.time() - self._settings.run_retention - 4 * LONGEST_TICK
        start = min(end, await stream.offset_at(oldest))
        self._published_after = oldest
        # With no bookmark, nothing proves that what we read before was of this stream.
        if start > 0 or self._progress.position > 0:
            self._progress.lose_place()
        return start

    async def take(self, messages: list[Message]) -> None:
        read = 0
        for position, line in lines_of(messages):
            while self._batch.size >= BATCH_BYTES:
                self.is_full.ring()
                await self._has_room.wait(TICK_SECONDS)
            if read > BYTES_BETWEEN_PAUSES:
                read = 0
                await asyncio.sleep(PAUSE_SECONDS)
            read += len(line)
            # The connection may have dropped in the middle of this message before.
            if position > self._progress.position:
                self._progress.position = position
                if not plain_piece(line, self._settings.max_event_bytes):
                    read += ENTRY_OVERHEAD
                    self._take_line(line)
        self._progress.position = max(self.position, position_of(messages[-1].offset + 1))

    def take_at_once(self, message: Message) -> bool:
        """Skip a lone piece of text, without waking a task for it."""
        if not plain_piece(message.body, SHORT_PIECE_BYTES):
            return False
        self._progress.position = max(self.position, position_of(message.offset + 1))
        return True

    def mark_time(self, offset: int, time: float) -> None:
        self._progress.time = time
        self._published_after = max(self._published_after, time)
        self._progress.window.mark_time(time, self._settings.replay_window)

    def go_live(self, epoch: str) -> None:
        self.has_news.ring()

    def miss(self, offset: int) -> None:
        self._progress.era += 1
        self.has_news.ring()

    def lose_place(self) -> None:
        self._progress.lose_place()
        self.has_news.ring()

    def _take_line(self, line: bytes) -> None:
        if line.startswith(_NOTIFICATION):
            self._count(line)
            if review_id := review_named_in(line):
                self._batch.review_ids.add(review_id)
            return
        settings, entry = self._settings, None
        # Not only `InvalidData`, or we would stop here for good. The gateway logs the cause.
        with suppress(Exception):
            event = read_event(line, settings.max_event_bytes, settings.max_json_depth)
            if event["event_type"] == ExecutionEventType.TEXT_DELTA:
                return
            if event["event_type"] != ExecutionEventType.NOTIFICATION:
                entry = entry_of(event)
        self._count(line)
        if entry is None:
            return
        window, batch = self._progress.window, self._batch
        entry.position, entry.floor, entry.era = window.head, window.floor, self._progress.era
        entry.published_after = self._published_after
        batch.entries.append(entry)
        if entry.is_paused and entry.node_exec_id:
            batch.review_ids.add(entry.node_exec_id)

    def _count(self, line: bytes) -> None:
        self._progress.window.add(len(line), self._settings.max_replay_bytes)
        if not self._batch.size:
            self.has_news.ring()
        self._batch.size += len(line) + ENTRY_OVERHEAD
