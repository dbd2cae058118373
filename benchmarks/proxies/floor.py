"""The stdio server with no gateway before it, which no gateway can outrun."""

import asyncio
import itertools
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmarks.tools.load import OFFSET, Round, mcp_call
from benchmarks.tools.row import NEW, Row


class NoGateway(Row):
    @property
    def pid(self) -> int:
        return self.server.pid

    async def run(self, callers: int, seconds: float) -> Round:
        started, numbers, calls = time.perf_counter(), itertools.count(1), 0

        def send() -> None:
            _, _, body = self.request(next(numbers)).partition(b"\r\n\r\n")
            self.server.stdin.write(body + b"\n")

        for _ in range(callers):
            send()
        async with asyncio.timeout(seconds + 30):
            while callers:
                answer = json.loads(await self.server.stdout.readline())
                if answer["result"]["structuredContent"] != {"result": answer["id"] + OFFSET}:
                    raise RuntimeError(f"Wrong answer: {answer}")
                calls += 1
                if time.perf_counter() < started + seconds:
                    send()
                else:
                    callers -= 1
        return Round(calls, time.perf_counter() - started)


@asynccontextmanager
async def no_gateway(command: list[str]) -> AsyncIterator[Row]:
    pipe = asyncio.subprocess.PIPE
    server = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)
    try:
        yield NoGateway("None: the server's own pipes", server, mcp_call(NEW, {}))
    finally:
        server.kill()
        await server.wait()
