"""The agents of agents/, played by Node.js processes that outlast a test.

Loading the AI SDK costs more than most scenarios do.
"""

import asyncio
import json
import re
import signal
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from tests.harness import eventually

_END = b"would exit\n"


def said_in(log, kind):
    lines = map(json.loads, re.findall(r"^said (.*)\n", log, re.MULTILINE))
    return [value for each, value in lines if each == kind]


def _kill(process):
    with suppress(ProcessLookupError):
        process.kill()


class Players:
    def __init__(self):
        self._idle, self._all = defaultdict(list), []

    async def play(self, node, program, scenario, options, env, in_new_process):
        idle = self._idle[node, program.parent]
        process = idle.pop() if idle and not in_new_process else await self._start(node, program)
        order = {"file": program.name, "scenario": scenario, "options": options, "env": env}
        process.stdin.write(f"{json.dumps(order | {'folder': str(Path.cwd())})}\n".encode())
        return Agent(process, idle)

    async def close(self):
        for process in self._all:
            _kill(process)
            await process.wait()

    async def _start(self, node, program):
        pipe = asyncio.subprocess.PIPE
        pipes = {"stdin": pipe, "stdout": pipe, "stderr": asyncio.subprocess.STDOUT, "limit": 2**24}
        # Optimising the HTTP parser of `fetch` would cost more than it saves.
        command = node, "--liftoff-only", program.with_name("player.js")
        self._all.append(await asyncio.create_subprocess_exec(*command, **pipes))
        return self._all[-1]


class Agent:
    """One scenario. Its process is free for another once it has ended."""

    def __init__(self, process, idle):
        self._process, self._lines = process, []
        self._playing = asyncio.create_task(self._read(idle))

    def log(self):
        return b"".join(self._lines).decode()

    def said(self, kind):
        return said_in(self.log(), kind)

    def told(self):
        """The results that its model has been given."""
        return [json.loads(output["value"]) for output in self.said("told")]

    async def waits(self, count=1):
        await eventually(lambda: len(self.said("waits")) >= count)

    def interrupt(self):
        self._process.send_signal(signal.SIGINT)

    async def ended(self):
        await self._playing

    async def result(self):
        return await self._ending("result")

    async def error(self):
        return await self._ending("error")

    async def stop(self):
        self._playing.cancel()
        await asyncio.gather(self._playing, return_exceptions=True)

    async def _ending(self, kind):
        await self.ended()
        assert len(self.said(kind)) == 1, self.log()
        return self.said(kind)[0]

    async def _read(self, idle):
        try:
            while (line := await self._process.stdout.readline()) != _END:
                assert line, f"Node.js has ended:\n{self.log()}"
                self._lines.append(line)
        except asyncio.CancelledError:
            _kill(self._process)
            raise
        idle.append(self._process)
