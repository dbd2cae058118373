"""A worker's end of the socket to its runner."""

import asyncio
import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from handrail_tools.python_tools.messages import BYTES_AT_ONCE, Message, Reader, encode

T = TypeVar("T")


class Link:
    def __init__(self, to_runner: socket.socket) -> None:
        self.is_open = True
        self._socket = to_runner
        self._one_speaker = threading.Lock()
        self._unsaid = bytearray()
        to_runner.set_inheritable(False)
        os.register_at_fork(after_in_child=self._leave_to_parent)

    def say(self, message: Message) -> None:
        """From any thread. Once this returns, the runner will hear it even if we crash."""
        self._write(encode(message))

    def say_soon(self, message: Message) -> None:
        """With the others of this pass of the loop, since each write wakes the runner."""
        if not self._unsaid:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsaid += encode(message)

    def read_one(self, reader: Reader[T]) -> T:
        if (message := reader.wait_for_one(self._socket)) is None:
            raise SystemExit
        return message

    def listen(
        self, loop: asyncio.AbstractEventLoop, reader: Reader[T], hear: Callable[[T], None]
    ) -> None:
        """Stops the loop when the runner hangs up."""

        def read() -> None:
            received = b""
            with suppress(ConnectionError):
                received = self._socket.recv(BYTES_AT_ONCE)
            for message in reader.read(received):
                hear(message)
            if not received:
                self.is_open = False
                loop.stop()

        loop.add_reader(self._socket.fileno(), read)
        self._socket.setblocking(True)  # uvloop has just changed that.

    def _flush(self) -> None:
        reports, self._unsaid = self._unsaid, bytearray()
        self._write(reports)

    def _write(self, encoded: bytes | bytearray) -> None:
        with self._one_speaker, suppress(OSError):  # The runner has gone, and so will we.
            self._socket.sendall(encoded)

    def _leave_to_parent(self) -> None:
        self._one_speaker = threading.Lock()
        self._socket.close()
