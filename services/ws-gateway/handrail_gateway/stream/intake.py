"""From the stream's messages to the replay window and the sockets."""

import asyncio
from collections.abc import Iterator

import structlog

from handrail import tracing
from handrail.errors import InvalidData
from handrail_gateway.events import NOTIFICATION_PUSH, parse_event
from handrail_gateway.replay import ReplayWindow, position_of
from handrail_gateway.settings import GatewaySettings
from handrail_gateway.sockets.manager import ConnectionManager
from handrail_gateway.stream.message import Message

LINES_A_TURN = 500
LOGGED_LINES_A_MESSAGE = 100

log = structlog.get_logger()


class Intake:
    def __init__(self, settings: GatewaySettings, manager: ConnectionManager) -> None:
        self.delivered = self.invalid = self.repeated = 0
        self._settings = settings
        self._manager = manager
        self._max_bytes = int(settings.max_event_bytes)
        self._max_depth = settings.max_json_depth
        self._logged = (0, 0)
        self.forget()

    def forget(self) -> None:
        self.window = ReplayWindow(self._settings.replay_window, self._settings.max_replay_bytes)

    async def take(self, messages: list[Message]) -> None:
        """Take messages that follow one another in the stream, letting sockets work between."""
        if not tracing.is_on() or not self.window.epoch:
            await self._take(messages)
            return
        for message in messages:
            if message.traceparent:
                with tracing.span("gateway.deliver", message.traceparent):
                    await self._take([message])
            else:
                await self._take([message])

    async def _take(self, messages: list[Message]) -> None:
        lines = _lines(messages)
        while True:
            with self._manager.coalescing(self.window.epoch):
                if await self._take_some(lines):
                    break
            await asyncio.sleep(0)
        self.window.head = position_of(messages[-1].offset + 1)

    async def _take_some(self, lines: Iterator[tuple[int, bytes]]) -> bool:
        """True when no line is left. It never gives way to another task."""
        window, manager = self.window, self._manager
        # Until the window has its epoch, these are old events that warm it.
        is_live = bool(window.epoch)
        for count, (position, line) in enumerate(lines):
            # The connection may have dropped in the middle of this message before.
            if position > window.head:
                try:
                    entry = parse_event(line, self._max_bytes, self._max_depth)
                except InvalidData as error:
                    window.head = position
                    if is_live:
                        self._skip(position, error)
                else:
                    entry.position = position
                    if not window.add(entry):
                        self.repeated += is_live
                    elif is_live:
                        self.delivered += 1
                        if entry.method is NOTIFICATION_PUSH:
                            await manager.send_notification(payload=entry)
                        else:
                            await manager.send_execution_update(entry)
            if count >= LINES_A_TURN:
                return False
        return True

    def _skip(self, position: int, error: InvalidData) -> None:
        self.invalid += 1
        offset, line = divmod(position, position_of(1))
        self._logged = offset, self._logged[1] + 1 if self._logged[0] == offset else 1
        if self._logged[1] <= LOGGED_LINES_A_MESSAGE:
            log.warning("invalid_event", offset=offset, line=line, cause=str(error)[:1000])


def _lines(messages: list[Message]) -> Iterator[tuple[int, bytes]]:
    for message in messages:
        body = message.body
        if not message.is_batch:
            # The stream reader may not know the content type, so a blank body is always no event.
            if body and not body.isspace():
                yield position_of(message.offset, 1), body
            continue
        for position, line in enumerate(body.split(b"\n"), position_of(message.offset, 1)):
            if line and not line.isspace():
                yield position, line
