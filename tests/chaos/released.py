"""Processes of the release, which start as quickly as this checkout's do."""

import json
import subprocess
import sys
from pathlib import Path

from tests.harness import HANDRAIL
from tests.harness.commands import environment_with
from tests.harness.forks import ForkedChild
from tests.release.source import latest_release


class Forker:
    """Our end of forker.py."""

    def __init__(self):
        command, pipe = (
            [sys.executable, "-P", Path(__file__).with_name("forker.py")],
            subprocess.PIPE,
        )
        variables = environment_with(latest_release())
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, env=variables, start_new_session=True
        )

    def ask(self, request):
        print(json.dumps(request, default=str), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, "The release did not start; see the captured standard error"
        return json.loads(answer)


class ReleasedChild(ForkedChild):
    def __init__(self, name, folder, forker):
        super().__init__(name, folder)
        self._forker = forker

    def _start(self, command, env):
        start = {"arguments": command[len(HANDRAIL) :], "env": env | latest_release()}
        return _Fork(self._forker, self._forker.ask(start | {"log": self.log_file}))


class _Fork:
    def __init__(self, forker, pid):
        self._forker, self.pid, self._status = forker, pid, None

    def poll(self):
        if self._status is None:
            self._status = self._forker.ask(self.pid)
        return self._status
