"""Processes of the `handrail` command that skip its imports, which take seconds.

Each is forked from one process that has the services imported. From `main` on, it is the real
command with its own id, environment, log and signals. The wheel's test, and `handrail dev`
itself, start it cold.
"""

import gc
import multiprocessing
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from handrail_cli.main import main
from handrail_cli.services import SERVICES
from handrail_cli.stack.child import Child
from handrail_cli.stack.service import HANDRAIL, Service

_FORKS = multiprocessing.get_context("forkserver")
# That process starts in a test's folder, so it finds only installed packages, and not this module.
_FORKS.set_forkserver_preload(
    [
        *(f"{kind.package}.main" for kind in SERVICES.values()),
        *(f"handrail_cli.commands.{name}" for name in main.list_commands(None)),
        *("handrail_cli.main", "handrail_cli.stack.service", "handrail_cli.doctor.examine"),
        # What a service or a library imports on first use.
        *("alembic.command", "anyio._backends._asyncio", "handrail_service.cel.parser"),
        *("handrail.pool", "httpcore2", "httpx2"),
        *("uvicorn.loops.uvloop", "uvicorn.protocols.http.httptools_impl"),
    ]
)


class Fork(_FORKS.Process):
    """Starts at once, with its standard streams in files."""

    def __init__(self, arguments, env, stdout, stderr, stdin=os.devnull, prepare=None):
        super().__init__(target=_run, args=(arguments, env, stdout, stderr, stdin, prepare))
        self.start()

    def poll(self):
        return self.exitcode


class ForkedChild(Child):
    def __init__(self, name, folder, prepare=None):
        super().__init__(name, folder)
        self.prepare = prepare

    def launch(self, command, env):
        # One that ends at once is reaped by the process that forked it.
        with suppress(psutil.NoSuchProcess):
            super().launch(command, env)

    def _start(self, command, env):
        return Fork(
            command[len(HANDRAIL) :], env, self.log_file, self.log_file, prepare=self.prepare
        )


class ForkedService(Service):
    """`prepare` is called in each of its processes, before the command."""

    def __init__(self, name, folder, environment, port=None, prepare=None):
        super().__init__(name, folder, environment, port)
        self.child = ForkedChild(name, folder, prepare)


def _run(arguments, env, stdout, stderr, stdin, prepare):
    # A collection would copy every page that the processes share.
    gc.freeze()
    os.setsid()
    os.environ.clear()
    os.environ.update(env)
    for stream, path, mode in (
        (sys.stdout, stdout, "a"),
        (sys.stderr, stderr, "a"),
        (sys.stdin, stdin, "r"),
    ):
        with Path(path).open(mode) as file:
            os.dup2(file.fileno(), stream.fileno())
    if prepare:
        prepare()
    main(arguments, prog_name="handrail")
