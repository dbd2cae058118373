"""From the stream's messages to the replay window and the sockets."""

import asyncio
import time
from contextlib import nullcontext

import structlog
from msgspec.json import encode

from handrail import jsontext, tracing
from handrail.errors import describe
from handrail_gateway.channels import TEXT
from handrail_gateway.erasures import Erasures
from handrail_gateway.events import entry_of, piece_in
from handrail_gateway.replay import ReplayWindow
from handrail_gateway.settings import GatewaySettings
from handrail_gateway.sockets.closing import CloseReason
from handrail_gateway.sockets.router import Router
from handrail_gateway.texts import SILENT_SECONDS, Texts
from handrail_service.stream import (
    LONGEST_TICK,
    Follower,
    Log,
    Message,
    OpenLog,
    Piece,
    lines_of,
    plain_piece,
    position_of,
    read_event,
)
from handrail_service.stream.events import ENTRY_OVERHEAD

# Sockets get to work after this much, so a burst does not pile up for a reader that keeps pace.
BYTES_BETWEEN_FLUSHES = 512 * 1024
LOGGED_LINES_A_MESSAGE = 100

log = structlog.get_logger()


class Feed:
    """The gateway's `Sink`."""

    window: ReplayWindow
    texts: Texts

    def __init__(self, settings: GatewaySettings, open_log: OpenLog, router: Router) -> None:
        self.follower = Follower(
            open_log, self, timeout=settings.stream_timeout, tick=settings.replay_window / 8
        )
        self.delivered = self.invalid = self.repeated = self.pieces = 0
        self._settings = settings
        self._router = router
        self._max_bytes = int(settings.max_event_bytes)
        self._max_depth = settings.max_json_depth
        self._logged = (0, 0)
        self._forget()

    @property
    def position(self) -> int:
        return self.window.head

    async def begin(self, stream: Log, end: int) -> int:
        self._forget()
        # Start reading a whole window early, to learn which events in the window are repeats.
        opening = time.time() - self._settings.replay_window
        # Allow a few ticks more, to meet a marker that names the stream, since other replicas may
        # write markers less often than we do.
        lead_in = opening - self._settings.replay_window - 4 * LONGEST_TICK
        lead_in = min(lead_in, time.time() - SILENT_SECONDS)
        floor = min(end, await stream.offset_at(opening))
        self.window.raise_floor(position_of(floor), opening)
        return min(floor, await stream.offset_at(lead_in))

    def mark_time(self, offset: int, time: float) -> None:
        self.window.mark_time(position_of(offset), time)
        self.texts.mark_time(time)
        self._erasures.mark_time(time)

    def miss(self, offset: int) -> None:
        # Nobody knows whose events those were, so no cursor from before them is whole.
        self.window.raise_floor(position_of(offset + 1), time.time())
        if self.window.epoch:
            self._router.close_all(CloseReason.STREAM_BROKEN)

    def lose_place(self) -> None:
        self._router.close_all(CloseReason.STREAM_BROKEN)
        self._forget()

    def go_live(self, epoch: str) -> None:
        """The window is warm: from here on, events go to sockets too."""
        self.window.epoch = epoch
        self._router.epoch = epoch.encode()
        self._traced = tracing.is_on()
        log.info("window_warmed", replay_bytes=self.window.size)

    async def take(self, messages: list[Message]) -> None:
        if not self._traced:
            await self._take(messages)
            return
        for message in messages:
            parent = message.traceparent
            with tracing.span("gateway.deliver", parent) if parent else nullcontext():
                await self._take([message])

    def take_at_once(self, message: Message) -> bool:
        # A batch may be long enough that sockets must be served in the middle of it.
        if self._traced or message.is_batch:
            return False
        for position, line in lines_of([message]):
            self._take_line(position, line)
        self._finish(message)
        return True

    async def _take(self, messages: list[Message]) -> None:
        unflushed = 0
        for position, line in lines_of(messages):
            if unflushed > BYTES_BETWEEN_FLUSHES:
                unflushed = 0
                self._router.flush()
                await asyncio.sleep(0)
            unflushed += len(line) + ENTRY_OVERHEAD
            self._take_line(position, line)
        self._finish(messages[-1])

    def _take_line(self, position: int, line: bytes) -> None:
        window = self.window
        # The connection may have dropped in the middle of this message before.
        if position <= window.head:
            return
        if piece := plain_piece(line, self._max_bytes):
            self._take_piece(position, piece, line)
            return
        try:
            event = read_event(line, self._max_bytes, self._max_depth)
            if piece := piece_in(event):
                self._take_piece(position, piece, jsontext.dumps(event))
                return
            entry = entry_of(event)
        except Exception as error:
            # Skip the line after any error, or every replica would be stuck on it for good.
            window.head = position
            if window.epoch:
                self._skip(position, error)
            return
        entry.position = position
        is_new = window.add(entry)
        if window.epoch and is_new:
            self.delivered += 1
            self._router.send(entry)
        elif window.epoch:
            self.repeated += 1
        if entry.step:
            self.texts.follow(event, is_repeat=not is_new)
        self._erasures.check_late(entry)

    def _take_piece(self, position: int, piece: Piece, data: bytes) -> None:
        self.window.head = position
        channel = TEXT, piece.user_id, piece.graph_exec_id
        news = piece if self._erasures.covers(piece) else self.texts.add(channel, piece)
        if news and self.window.epoch:
            self.pieces += 1
            self._router.send_text(channel, data if news is piece else encode(news), position)

    def _finish(self, last: Message) -> None:
        self._router.flush()
        self.window.head = position_of(last.offset + 1)
        if last.marker and last.marker.erased:
            self._erasures.heed(last.marker.erased, last.marker.time)

    def _forget(self) -> None:
        self._traced = False
        settings = self._settings
        self.window = ReplayWindow(settings.replay_window, settings.max_replay_bytes)
        self.texts = Texts(int(settings.max_text_bytes), int(settings.max_text_bytes_per_user))
        self._erasures = Erasures(self.window, self.texts, settings.replay_window)

    def _skip(self, position: int, error: Exception) -> None:
        self.invalid += 1
        offset, line = divmod(position, position_of(1))
        self._logged = offset, self._logged[1] + 1 if self._logged[0] == offset else 1
        if self._logged[1] <= LOGGED_LINES_A_MESSAGE:
            log.warning("invalid_event", offset=offset, line=line, cause=describe(error)[:1000])
