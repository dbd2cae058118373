"""Bringing a socket level with the stream: what follows its `since`, and the text so far."""

import asyncio
import time
from collections import Counter
from datetime import UTC, datetime
from typing import Any, Protocol

from msgspec.json import encode

from handrail_gateway.channels import Channel, text_of
from handrail_gateway.replay import Overtaken, ReplayWindow
from handrail_gateway.settings import SocketLimits
from handrail_gateway.sockets import frames
from handrail_gateway.sockets.closing import CloseReason, Refused
from handrail_gateway.sockets.outlet import Outlet
from handrail_gateway.texts import Step, Texts
from handrail_service.stream import Follower
from handrail_service.stream.notices import FRESH_SECONDS


class Source(Protocol):
    """Where events come from. It replaces its window when the stream breaks."""

    window: ReplayWindow
    texts: Texts
    follower: Follower


class Resumer:
    def __init__(self, limits: SocketLimits, source: Source) -> None:
        self.outcomes = Counter({"true": 0, "false": 0})
        self._limits = limits
        self._source = source
        # Half the limit, since a piece also has its envelopes and may overshoot by an event.
        self._piece_bytes = max(1, min(frames.WRITE_BYTES, limits.max_unsent_bytes_per_socket // 2))

    def head(self) -> str:
        window = self._source.window
        return window.cursor(window.head)

    async def place(self, since: str, channels: list[Channel]) -> tuple[int, dict[str, Any]]:
        """Where to replay from, and what the reply gains."""
        if since == "now":
            return self._source.window.head, {"cursor": self.head()}
        await self._heed_erasures()
        window = self._source.window
        if since == "start":
            floor = window.floor_for(channels)
            start = datetime.fromtimestamp(window.complete_since(floor) or time.time(), UTC)
            return floor, {"cursor": window.cursor(floor), "window_start": start}

        position = window.locate(since)
        if position is not None and position > window.head:
            # Another replica has read further. A cursor past the stream's end is forged.
            is_level = await self._catches_up()
            if not is_level and position > window.head:
                raise Refused(CloseReason.BEHIND)
        if position is not None and window.is_whole_after(position, channels):
            self.outcomes["true"] += 1
            return position, {"cursor": since, "recovered": True}
        self.outcomes["false"] += 1
        return window.head, {"cursor": window.cursor(window.head), "recovered": False}

    async def replay(self, outlet: Outlet, channels: list[Channel], position: int) -> None:
        """Send all that follows `position`, as fast as it is read.

        On return the socket is level with the stream, until the caller next waits.
        """
        window = self._source.window
        label, epoch = frames.encoded_label(channels[0]), window.epoch.encode()
        known = window.last_erased(channels)
        try:
            while not outlet.closed:
                if window.last_erased(channels) > max(known, position):
                    raise Refused(CloseReason.ERASED)
                piece, rest = window.since(position, channels, self._piece_bytes)
                if piece:
                    outlet.send(b"".join([frames.push(entry, label, epoch) for entry in piece]))
                if rest is None:
                    return
                position = rest
                await self._drained(outlet)
        except Overtaken:
            raise Refused(CloseReason.TOO_SLOW) from None

    async def send_text_so_far(self, outlet: Outlet, run: Channel) -> None:
        """Send it as fast as it is read, to a socket that already hears the run's events.

        On return the socket is level with the stream, until the caller next waits.
        """
        channel, label = text_of(run), frames.encoded_label(run)
        if self._source.texts.of(channel):
            await self._heed_erasures()
        sent: dict[Step, int] = {}
        while not outlet.closed:
            await self.wait_for_room(outlet)
            window, room = self._source.window, self._piece_bytes
            sent = {step: sent.get(step, -1) for step in self._source.texts.of(channel)}
            for step in [step for step, end in sent.items() if end < step.end]:
                if room <= 0:
                    break
                data = encode(step.after(sent[step]))
                outlet.send(frames.text_push(data, label, window.epoch.encode(), window.head))
                sent[step], room = step.end, room - len(data)
            # After a long text, the first live piece would find the socket over its limit.
            if room > 0:
                return
            await self._drained(outlet)

    async def wait_for_room(self, outlet: Outlet) -> None:
        """Keep many short replays, asked for at once, from adding up to the socket's limit."""
        if outlet.unsent >= self._piece_bytes:
            await self._drained(outlet)

    async def _heed_erasures(self) -> None:
        # A replica that is behind may not have read an erasure's notice, and would send erased
        # events.
        if not await self._catches_up(FRESH_SECONDS):
            raise Refused(CloseReason.BEHIND)

    async def _catches_up(self, leeway: float = 0) -> bool:
        try:
            async with asyncio.timeout(self._limits.resume_timeout):
                await self._source.follower.catch_up(leeway)
        except TimeoutError:
            return False
        return True

    async def _drained(self, outlet: Outlet) -> None:
        try:
            async with asyncio.timeout(self._limits.stall_timeout):
                await outlet.drained()
        except TimeoutError:
            raise Refused(CloseReason.TOO_SLOW) from None
