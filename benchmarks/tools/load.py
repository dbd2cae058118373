"""Callers that each keep one connection and one call in flight, and check every answer."""

import asyncio
import itertools
import json
import time
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.connection import Connection

# Sums have ten digits, so that finding one in an answer is no accident.
OFFSET = 7_000_000_000
_numbers = itertools.count(1)

Request = Callable[[int], bytes]


def _post(path: str, headers: dict[str, str], body: dict) -> Request:
    """The number of each call replaces `"N"` as a number, and `#N` within a string."""
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n{lines}"
    template = json.dumps(body)

    def request(number: int) -> bytes:
        text = template.replace('"N"', str(number)).replace("#N", str(number))
        return f"{head}Content-Length: {len(text)}\r\n\r\n{text}".encode()

    return request


def rest_call(tool: str, auth: dict[str, str], **more: str) -> Request:
    ids = {"session_id": "bench", "tool_call_id": "call-#N"}
    body = {**ids, "name": tool, "arguments": {"a": "N", "b": OFFSET}, **more}
    return _post("/api/tools/call", auth, body)


def mcp_call(revision: str, auth: dict[str, str], tool: str = "add") -> Request:
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": revision}
    params: dict = {"name": tool, "arguments": {"a": "N", "b": OFFSET}}
    if revision >= "2026":
        headers |= {"Mcp-Method": "tools/call", "Mcp-Name": tool}
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": revision,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
    body = {"jsonrpc": "2.0", "id": "N", "method": "tools/call", "params": params}
    return _post("/mcp", headers | auth, body)


@dataclass(frozen=True)
class Round:
    calls: int
    seconds: float


async def _caller(port: int, request: Request, until: float) -> int:
    calls = 0
    async with Connection(port) as link:
        while time.perf_counter() < until:
            number = next(_numbers)
            status, answer = await link.exchange(request(number))
            if status != 200 or b"%d" % (number + OFFSET) not in answer:
                raise RuntimeError(f"Wrong answer: {status} {answer!r}")
            calls += 1
    return calls


async def run_round(port: int, request: Request, callers: int, seconds: float) -> Round:
    started = time.perf_counter()
    async with asyncio.timeout(seconds + 30):
        counts = await asyncio.gather(
            *(_caller(port, request, started + seconds) for _ in range(callers))
        )
    return Round(sum(counts), time.perf_counter() - started)
