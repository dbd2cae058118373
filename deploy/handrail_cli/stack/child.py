"""A process that we started and must stop, with its output in a log file."""

import asyncio
import contextlib
import os
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import psutil

from handrail.errors import HandrailError

START_TIMEOUT = 150.0
STOP_TIMEOUT = 45.0
_POLL = 0.05


class Startable(ABC):
    """`async with` starts it, and stops it even if starting fails half way."""

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    async def stop(self) -> object: ...

    async def __aenter__(self) -> Self:
        try:
            await self.start()
        except BaseException:
            await self.stop()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()


class Child:
    """Runs in a session of its own, so that Ctrl-C reaches us alone and we choose the order."""

    def __init__(self, name: str, folder: Path, stop_signal: int = signal.SIGTERM) -> None:
        self.name = name
        self.log_file = folder / f"{name}.log"
        self._pid_file = folder / f"{name}.pid"
        self._stop_signal = stop_signal
        self._process: subprocess.Popen[bytes] | None = None
        self._booting = False

    @property
    def pid(self) -> int:
        assert self._process, f"{self.name} was never started"
        return self._process.pid

    @property
    def returncode(self) -> int | None:
        return self._process.poll() if self._process else None

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def launch(self, command: Sequence[str | Path], env: Mapping[str, str], **options: Any) -> None:
        self._process = self._start(command, env, **options)
        self._pid_file.write_text(f"{self.pid} {_birth(psutil.Process(self.pid))}")

    async def until(self, ready: Callable[[], Awaitable[bool]]) -> None:
        deadline = time.monotonic() + START_TIMEOUT
        self._booting = True
        while not await ready():
            if not self.running:
                raise self.failure(f"exited with status {self.returncode} before it was ready")
            if time.monotonic() > deadline:
                raise self.failure(f"was not ready after {START_TIMEOUT:.0f} s")
            await asyncio.sleep(_POLL)
        self._booting = False

    def log(self) -> str:
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def failure(self, what: str) -> HandrailError:
        tail = "\n".join(f"  {line[:400]}" for line in self.log().splitlines()[-15:])
        return HandrailError(f"{self.name} {what}. The end of {self.log_file}:\n{tail}")

    async def wait(self, timeout: float = STOP_TIMEOUT) -> int | None:
        """Return the exit status, or None if it still runs after `timeout` seconds."""
        await _while(lambda: self.running, timeout)
        return self.returncode

    async def stop(self) -> int | None:
        """Ask it to stop, kill it if it does not, and return its exit status."""
        if self.running:
            await self._ask_to_stop(psutil.Process(self.pid), repeat=self._booting)
        return await self.kill()

    async def kill(self) -> int | None:
        if self._process and self._pid_file.exists():
            # Its own children may outlive it. If its id is in use again, there are none.
            if self.running or not psutil.pid_exists(self.pid):
                _kill_group(self.pid)
            await self.wait()
            self._pid_file.unlink(missing_ok=True)
        return self.returncode

    async def stop_leftover(self) -> None:
        """Stop the process of this name that a killed parent left running in this folder."""
        with contextlib.suppress(FileNotFoundError, ValueError, psutil.Error):
            pid, birth = self._pid_file.read_text().split()
            process = psutil.Process(int(pid))
            # Process ids are reused, so only the time of birth proves that it is ours.
            if _birth(process) == birth:
                await self._ask_to_stop(process, repeat=True)
                _kill_group(process.pid)
        self._pid_file.unlink(missing_ok=True)

    def _start(
        self, command: Sequence[str | Path], env: Mapping[str, str], **options: Any
    ) -> subprocess.Popen[bytes]:
        with self.log_file.open("ab") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options}
            return subprocess.Popen(command, env=env, start_new_session=True, **options)

    async def _ask_to_stop(self, process: psutil.Process, repeat: bool) -> None:
        """Erlang drops a signal that comes early in its boot, so one may not be enough."""
        deadline = time.monotonic() + STOP_TIMEOUT
        with contextlib.suppress(psutil.NoSuchProcess):
            while _alive(process) and time.monotonic() < deadline:
                process.send_signal(self._stop_signal)
                process.resume()
                await _while(lambda: _alive(process), 1 if repeat else STOP_TIMEOUT)


def _birth(process: psutil.Process) -> str:
    # Counted from boot, so that setting the clock does not change it.
    return f"{process.create_time() - psutil.boot_time():.2f}"


def _alive(process: psutil.Process) -> bool:
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def _kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


async def _while(condition: Callable[[], bool], timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while condition() and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(_POLL)
