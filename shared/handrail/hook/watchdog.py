"""Waiting for work that may hang anywhere: on a pipe, a name server or a socket."""

import os
import signal
import time
from collections.abc import Callable
from threading import Thread
from typing import TypeVar

from handrail.hook.blocked import Blocked

# Each would end the process with a status that a client takes as leave to go on.
_SIGNALS = {"SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGBREAK"}
_SECONDS_BETWEEN_LOOKS = 0.1

T = TypeVar("T")


class Watchdog:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._parent = os.getppid()
        self._signals: list[int] = []
        for each in signal.Signals:
            if each.name in _SIGNALS:
                signal.signal(each, lambda number, _: self._signals.append(number))

    def run(self, work: Callable[[], T]) -> T:
        """The result of `work`. If it must be given up, its thread ends with the process."""
        results: list[T] = []
        errors: list[BaseException] = []

        def attempt() -> None:
            try:
                results.append(work())
            except BaseException as error:
                errors.append(error)

        thread = Thread(target=attempt, daemon=True)
        self._check()
        thread.start()
        while True:
            thread.join(_SECONDS_BETWEEN_LOOKS)
            if results:
                return results[0]
            if errors:
                raise errors[0]
            self._check()

    def _check(self) -> None:
        if self._signals:
            raise Blocked(f"The hook was interrupted by {signal.Signals(self._signals[0]).name}.")
        # A client that gives up may signal only the shell that it started us in.
        if os.getppid() != self._parent:
            raise Blocked("The program that started the hook has ended.")
        if time.monotonic() >= self._deadline:
            raise Blocked(f"It timed out, with no decision in {self._seconds:g} s.")
