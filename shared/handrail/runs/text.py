"""The text that a step writes, sent to watchers in merged pieces."""

import asyncio
import threading
from collections.abc import Awaitable, Callable

MERGE_SECONDS = 0.05
MAX_PIECE = 64 * 1024

SendPiece = Callable[[int, str], Awaitable[None]]
"""Takes the number of code points before a piece, and the piece."""


class StepText:
    """It is opened and ended on the run's loop. In between, any thread may write."""

    def __init__(self) -> None:
        self.is_open = False
        self._lock = threading.Lock()
        self._unsent: list[str] = []
        self._sent: list[str] | None = None
        self._offset = 0
        self._half_a_pair = ""
        self._is_sending = False
        self._sender: asyncio.Task[None] | None = None
        self._in_order = asyncio.Lock()

    def open(self, send: SendPiece) -> None:
        self._send = send
        self._loop = asyncio.get_running_loop()
        self.is_open = True

    def write(self, text: str) -> None:
        with self._lock:
            if not (text and self.is_open):
                return
            self._unsent.append(text)
            if not self._is_sending:
                self._is_sending = True
                self._loop.call_soon_threadsafe(self._start_sending)

    def start_again(self) -> None:
        """Drop the text so far, as when a model is asked again after it broke off."""
        with self._lock:
            self._unsent, self._offset, self._half_a_pair = [], 0, ""
            if self._sent is not None:
                self._sent = []

    async def end(self) -> str | None:
        """Send the rest. Returns the whole text, or None if there has been none."""
        with self._lock:
            self.is_open = False
        await self._send_unsent()
        if self._sender:
            self._sender.cancel()
        return None if self._sent is None else "".join(self._sent)

    def _start_sending(self) -> None:
        if self.is_open:
            self._sender = asyncio.create_task(self._send_while_written())

    async def _send_while_written(self) -> None:
        while True:
            if not await self._send_unsent():
                return
            await asyncio.sleep(MERGE_SECONDS)

    async def _send_unsent(self) -> bool:
        async with self._in_order:
            offset, text = self._take()
            for start in range(0, len(text), MAX_PIECE):
                await self._send(offset + start, text[start : start + MAX_PIECE])
            return bool(text)

    def _take(self) -> tuple[int, str]:
        with self._lock:
            text = self._half_a_pair + "".join(self._unsent)
            self._unsent, self._half_a_pair = [], ""
            # A provider that escapes its JSON may cut an emoji between its two halves.
            if self.is_open and "\ud800" <= text[-1:] <= "\udbff":
                text, self._half_a_pair = text[:-1], text[-1]
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            offset, self._is_sending = self._offset, bool(text)
            if text:
                self._offset += len(text)
                self._sent = self._sent or []
                self._sent.append(text)
            return offset, text
