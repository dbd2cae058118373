"""`handrail dev` whose services skip their imports, as the harness's do (see forks.py).

Each is a fork of `handrail dev` itself, and so still its child. test_install.py starts them cold.
"""

import multiprocessing
import os
import signal

import pytest

from handrail_cli.dev import supervisor
from handrail_cli.stack.child import Child
from handrail_cli.stack.service import HANDRAIL, Service
from tests.harness.commands import environment_with, stop_and_show
from tests.harness.forks import ForkedChild, _run


class _Fork(multiprocessing.get_context("fork").Process):
    def poll(self):
        return self.exitcode


class _Child(Child):
    def _start(self, command, env):
        arguments = command[len(HANDRAIL) :], env, self.log_file, self.log_file, os.devnull
        fork = _Fork(target=_run, args=(*arguments, _let_go))
        fork.start()
        return fork


class _Service(Service):
    def __init__(self, name, folder, environment, port):
        super().__init__(name, folder, environment, port)
        self.child = _Child(name, folder)


def _let_go():
    """Of what a new program would not inherit, such as the folder's lock."""
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))


def _fork_services():
    supervisor.Service = _Service


@pytest.fixture
async def launch_dev(launch, tmp_path_factory):
    started = []

    def launch_dev(*arguments, **extra_env):
        dev = ForkedChild("dev", tmp_path_factory.mktemp("dev"), _fork_services)
        started.append(dev)
        dev.launch([*HANDRAIL, "dev", *map(str, arguments)], environment_with(extra_env))
        return dev

    yield launch_dev
    await stop_and_show(started)
