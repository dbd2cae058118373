"""Has `handrail dev` fork its services, which then skip their imports and are still its children.

Run as a program, this is the `handrail` command of whichever release Python imports.
"""

import gc
import importlib
import multiprocessing
import os
import signal
import sys

from handrail_cli.main import main
from handrail_cli.services import SERVICES
from handrail_cli.stack import service
from handrail_cli.stack.child import Child


def fork_services():
    for kind in SERVICES.values():
        importlib.import_module(f"{kind.package}.main")
    service.Child = _ForkedChild


class _Fork(multiprocessing.get_context("fork").Process):
    def poll(self):
        return self.exitcode


class _ForkedChild(Child):
    def _start(self, command, env):
        fork = _Fork(target=_serve, args=(command[len(service.HANDRAIL) :], env, self.log_file))
        fork.start()
        return fork


def _serve(arguments, env, log_file):
    gc.freeze()
    os.setsid()
    os.environ.clear()
    os.environ.update(env)
    with log_file.open("a") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    # A new program would inherit none of these, and least of all the folder's lock.
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    main(arguments, prog_name="handrail")


if __name__ == "__main__":
    fork_services()
    main(prog_name="handrail")
