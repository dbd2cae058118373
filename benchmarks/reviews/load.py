"""Callers that are cheap enough not to be the bottleneck, and that check every answer."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import Any, Self

import httptools
import msgspec

CALLERS = 16
PAYLOAD_BYTES = 400


def payload() -> dict[str, Any]:
    fields = {"order": uuid.uuid4().hex, "amount": 120.5, "currency": "EUR", "reason": ""}
    room = PAYLOAD_BYTES - len(msgspec.json.encode(fields))
    return fields | {"reason": ("The parcel arrived damaged. " * 20)[:room]}


def request_body(node_id: str, **fields: Any) -> dict[str, Any]:
    name = uuid.uuid4().hex
    ids = {"node_exec_id": name, "graph_exec_id": name, "user_id": "alice", "graph_id": "shop"}
    return {**ids, "node_id": node_id, "input_data": payload(), **fields}


def approval(*ids: str) -> dict[str, Any]:
    return {"reviews": [{"node_exec_id": each, "approved": True} for each in ids]}


class Connection:
    """HTTP/1.1 with one request in flight."""

    def __init__(self, port: int) -> None:
        self._port = port

    async def __aenter__(self) -> Self:
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._writer.close()

    async def call(self, token: str, path: str, body: Any = None) -> Any:
        content = b"" if body is None else msgspec.json.encode(body)
        head = (
            f"{'GET' if body is None else 'POST'} /api/review{path} HTTP/1.1\r\nHost: bench\r\n"
            f"Authorization: Bearer {token}\r\nContent-Length: {len(content)}\r\n\r\n"
        )
        self._writer.write(head.encode() + content)
        self._body, self._is_complete = b"", False
        parser = httptools.HttpResponseParser(self)
        while not self._is_complete:
            if not (data := await self._reader.read(2**18)):
                raise RuntimeError("The service closed the connection")
            parser.feed_data(data)
        if parser.get_status_code() != 200:
            raise RuntimeError(f"{path} answered {parser.get_status_code()} {self._body!r}")
        return msgspec.json.decode(self._body)

    def on_body(self, chunk: bytes) -> None:
        self._body += chunk

    def on_message_complete(self) -> None:
        self._is_complete = True


async def repeat(steps: list[Callable[[], Awaitable[object]]], seconds: float) -> int:
    """Run each step over and over, side by side, and count the runs."""
    until = time.perf_counter() + seconds

    async def keep_going(step: Callable[[], Awaitable[object]]) -> int:
        count = 0
        while time.perf_counter() < until:
            await step()
            count += 1
        return count

    async with asyncio.timeout(seconds + 60):
        return sum(await asyncio.gather(*map(keep_going, steps)))
