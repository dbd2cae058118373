"""The `handrail` command of the release and of this checkout, behind one interface."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

from tests.harness import HANDRAIL, eventually
from tests.harness.commands import Result, environment_with
from tests.harness.forks import Fork, ForkedChild
from tests.harness.services import Process

HERE = Path(__file__).parent


class Forker:
    """Our end of forker.py."""

    def __init__(self, python):
        self.python = python
        # -I keeps this checkout off the import path, whatever PYTHONPATH says.
        command, pipe = [python, "-I", "-u", HERE / "forker.py"], subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)

    def ask(self, request):
        print(json.dumps(request, default=str), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, "The release did not start; see the captured standard error"
        return json.loads(answer)

    def fork(self, arguments, env, stdout, stderr):
        start = {"arguments": arguments, "env": env, "stdout": stdout, "stderr": stderr}
        return _ReleasedFork(self, self.ask(start | {"cwd": Path.cwd()}))


class _ReleasedFork:
    def __init__(self, forker, pid):
        self._forker, self.pid, self._status = forker, pid, None

    def poll(self):
        if self._status is None:
            self._status = self._forker.ask(self.pid)
        return self._status


class VersionedChild(ForkedChild):
    def __init__(self, name, folder, fork):
        super().__init__(name, folder)
        self._fork = fork
        self.stdout = self.log_file

    def _start(self, command, env):
        return self._fork(command[len(HANDRAIL) :], env, self.stdout, self.log_file)


class Version:
    def __init__(self, name, new_folder, python=sys.executable, fork=Fork):
        self.name, self.python = name, python
        self._new_folder, self._fork = new_folder, fork
        self.children = []

    def _child(self, name):
        self.children.append(
            VersionedChild(name, self._new_folder(f"{self.name}-{name}"), self._fork)
        )
        return self.children[-1]

    async def serve(self, name, at=None, until="/readyz", **extra_env):
        """A replica, on the port of the URL `at` or else on a free one."""
        child, port = self._child(name), at and urlsplit(at).port
        process = Process(name, child.log_file.parent, environment_with(extra_env), port)
        process.child = child
        await process.start(until)
        return process

    async def launch(self, *arguments, **extra_env):
        child = self._child(arguments[0])
        child.launch([*HANDRAIL, *map(str, arguments)], environment_with(extra_env))
        return child

    async def command(self, *arguments, **extra_env):
        """Run it to its end, which must be a success."""
        child = self._child(arguments[0])
        child.stdout = child.log_file.with_suffix(".out")
        child.launch([*HANDRAIL, *map(str, arguments)], environment_with(extra_env))
        await eventually(lambda: not child.running)
        result = Result(child.returncode, child.stdout.read_text(), child.log())
        assert result.returncode == 0, f"{self.name}: {arguments}\n{result.stdout}{result.stderr}"
        return result
