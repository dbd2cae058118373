"""Each of xdist's workers has a session of its own.

Linux may share the cores equally among sessions. Each spawned service and each of PostgreSQL's
backends has one, so all the workers together would get no more than one of those.
"""

import os
import signal
from contextlib import suppress

import psutil

_workers = []


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        os.setsid()


def pytest_xdist_newgateway():
    _workers[:] = psutil.Process().children()


def pytest_keyboard_interrupt(excinfo):
    # The terminal's Ctrl-C reaches no other session. Subclasses are pytest's own ways to stop.
    if excinfo.type is KeyboardInterrupt:
        for worker in _workers:
            with suppress(psutil.NoSuchProcess):
                worker.send_signal(signal.SIGINT)
