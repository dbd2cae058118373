"""A worker's process: starting it, passing on what it prints, and ending it."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from io import BufferedReader
from typing import Self

from handrail.errors import ConfigurationError
from handrail_service.process.concealment import concealed
from handrail_service.process.confinement import END, confined
from handrail_tools.python_tools.messages import (
    BYTES_AT_ONCE,
    Load,
    Loaded,
    NotLoaded,
    Reader,
    encode,
)

# So a tool that prints without end is held to about 6 MB a second.
_SECONDS_BETWEEN_READS = 0.01


class Process:
    def __init__(self, load: Load, variables: Mapping[str, str]) -> None:
        """Raises `OSError` if no process can be started."""
        self.socket, theirs = socket.socketpair()
        with theirs:
            self._keeper = start_keeper(theirs, variables)
            self.socket.sendall(encode(load))
        self.pid = self._keeper.pid
        """The keeper's, from which the worker and all that it starts are descended."""
        # As when another part of the service refuses to start.
        weakref.finalize(self, _discard, self._keeper, self.socket)
        self._relay = threading.Thread(target=_pass_on, args=[self._keeper.stdout], daemon=True)
        self._relay.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def wait_until_loaded(self, seconds: float) -> Loaded:
        """Blocks. Raises `ConfigurationError`, and has then ended."""
        reader: Reader[Loaded | NotLoaded] = Reader(Loaded | NotLoaded)
        said: Loaded | NotLoaded | None = None
        self.socket.settimeout(seconds)
        try:
            said = reader.wait_for_one(self.socket)
        except TimeoutError:
            said = NotLoaded(f"it was still being imported after {seconds:g} s")
        except ConnectionError:
            pass
        if isinstance(said, Loaded):
            return said
        ending = self.end(patience=0 if said else 1)
        self.socket.close()
        raise ConfigurationError(said.cause if said else f"its worker {ending} as it loaded")

    def kill(self) -> None:
        self._keeper.send_signal(END)

    def end(self, patience: float = 0) -> str:
        """Blocks until it and its children have gone, and says how it ended."""
        with suppress(subprocess.TimeoutExpired):
            self._keeper.wait(patience)
        self.kill()
        status = self._keeper.wait()
        self._relay.join(1)
        with suppress(ValueError):
            return f"crashed ({signal.Signals(status - 128).name})"
        return f"crashed (it exited with status {status})"


def start_keeper(to_runner: socket.socket, variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
    worker = [sys.executable, "-P", "-u", "-m", f"{__package__}.inside", str(to_runner.fileno())]
    return subprocess.Popen(
        confined(worker),
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[to_runner.fileno()],
        start_new_session=True,
    )


def _discard(keeper: subprocess.Popen[bytes], to_worker: socket.socket) -> None:
    keeper.send_signal(END)
    keeper.wait()
    to_worker.close()


def _pass_on(printed: BufferedReader) -> None:
    """In whole lines, so that no token is split."""
    rest = b""
    with printed:
        while received := os.read(printed.fileno(), BYTES_AT_ONCE):
            lines, newline, rest = (rest + received).rpartition(b"\n")
            _write(lines + newline)
            if len(rest) > 16 * BYTES_AT_ONCE:
                _write(rest + b"\n")
                rest = b""
            time.sleep(_SECONDS_BETWEEN_READS)
    _write(rest and rest + b"\n")


def _write(lines: bytes) -> None:
    with suppress(OSError, ValueError):  # The worker must go on, even with no log to write to.
        sys.stderr.write(concealed(lines.decode(errors="replace")))
