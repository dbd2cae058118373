"""Tools' workers that skip their imports, which cost more than most tests do.

A runner that is served in this process has its workers forked by worker_forks.py. Each still has
its keeper, its confinement, its own variables, and a fresh import of its tools. A spawned runner
starts them cold, and so does a test that asks for `cold_workers`.
"""

import json
import os
import select
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path

import pytest

from handrail_tools.python_tools import process

_start_cold = process.start_keeper


class _ForkedKeeper:
    """As much of `subprocess.Popen` as a runner uses."""

    def __init__(self, forker, to_runner, variables):
        self._status = None
        self._news, theirs = socket.socketpair()
        printed, prints_to = os.pipe()
        with theirs:
            socket.send_fds(forker(), [b"."], [theirs.fileno(), to_runner.fileno(), prints_to])
        os.close(prints_to)
        self.stdout = os.fdopen(printed, "rb")
        self._news.sendall(json.dumps([str(Path.cwd()), dict(variables)]).encode())
        self._news.shutdown(socket.SHUT_WR)
        self.pid = self._hear()

    def send_signal(self, number):
        if not self._has_ended(0):
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self, timeout=None):
        if not self._has_ended(timeout):
            raise subprocess.TimeoutExpired("a worker's keeper", timeout)
        if self._status is None:
            self._status = self._hear()
        return self._status

    def __del__(self):
        self._news.close()

    def _has_ended(self, seconds):
        news = select.poll()
        news.register(self._news, select.POLLIN)
        return self._status is not None or news.poll(seconds and seconds * 1000)

    def _hear(self):
        return int.from_bytes(self._news.recv(4, socket.MSG_WAITALL), signed=True)


@pytest.fixture(scope="session", autouse=True)
def _forked_workers():
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:

        @cache
        def forker():
            ours, theirs = socket.socketpair()
            command = [sys.executable, "-P", "-u", Path(__file__).with_name("worker_forks.py")]
            # Its own variables stay readable in each fork, so it has none of a test's.
            variables = {name: os.environ[name] for name in os.environ if "PYTHON" in name}
            with theirs:
                stack.enter_context(subprocess.Popen(command, stdin=theirs, env=variables))
            return stack.enter_context(ours)

        patch.setattr(process, "start_keeper", partial(_ForkedKeeper, forker))
        yield


@pytest.fixture
def cold_workers(monkeypatch):
    monkeypatch.setattr(process, "start_keeper", _start_cold)
