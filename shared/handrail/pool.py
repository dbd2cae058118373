"""Kept-alive HTTP/1.1 connections, for small requests that need no proxy.

A request costs a tenth of the CPU that it does in httpx, which was most of what a review cost.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, cast

import httptools

from handrail import proxies

CONNECT_SECONDS = 5.0
# Servers and load balancers drop idle connections, and some do so silently.
IDLE_SECONDS = 5.0
MAX_IDLE = 64


class Origin(NamedTuple):
    host: str
    port: int
    is_tls: bool


@dataclass
class Answer:
    status: int = 0
    headers: list[tuple[bytes, bytes]] = field(default_factory=list)
    content: bytes = b""


class Pool:
    """It belongs to one event loop. Each request under way has a connection to itself."""

    def __init__(self) -> None:
        self._idle: dict[Origin, list[_Connection]] = {}

    async def exchange(self, origin: Origin, request: bytes, timeout: float) -> Answer:
        """Raises `OSError`, also after `timeout` seconds of silence."""
        idle = self._idle.setdefault(origin, [])
        while idle and idle[-1].transport.is_closing():
            idle.pop()
        connection = idle.pop() if idle else await _connect(origin)
        try:
            answer = await connection.exchange(request, timeout)
        except BaseException:
            connection.transport.abort()  # So the server learns that a cancelled caller has left.
            raise
        idle.append(connection)
        if len(idle) > MAX_IDLE:
            idle.pop(0).transport.abort()
        return answer

    def close(self) -> None:
        while self._idle:
            for connection in self._idle.popitem()[1]:
                connection.transport.abort()


_shared: dict[asyncio.AbstractEventLoop, tuple[Pool, object]] = {}


async def shared_pool() -> Pool:
    """The running loop's, which is closed with it."""
    loop = asyncio.get_running_loop()
    if loop not in _shared:
        for other in list(_shared):
            if other.is_closed():
                _shared.pop(other, None)
        pool = Pool()
        _shared[loop] = pool, (closer := _closing(pool))
        await anext(closer)
    return _shared[loop][0]


async def _closing(pool: Pool) -> AsyncGenerator[None, None]:
    """A loop closes its unfinished generators as it ends, and has no other hook for that."""
    try:
        yield
    finally:
        pool.close()


async def _connect(origin: Origin) -> "_Connection":
    loop = asyncio.get_running_loop()
    options: dict[str, Any] = {"ssl": proxies.tls_context()} if origin.is_tls else {}
    if isinstance(loop, asyncio.BaseEventLoop):  # uvloop tries a name's addresses in turn.
        options["happy_eyeballs_delay"] = 0.25
    async with asyncio.timeout(CONNECT_SECONDS):
        connecting = loop.create_connection(_Connection, origin.host, origin.port, **options)
        return (await connecting)[1]


class _Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._parser = httptools.HttpResponseParser(self)
        self._answered: asyncio.Future[Answer] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._heard_at = 0.0
        self._forget_answer()

    def exchange(self, request: bytes, timeout: float) -> asyncio.Future[Answer]:
        self._answered = self._loop.create_future()
        self._heard_at = self._loop.time()
        self.transport.write(request)
        self._watch(timeout, self.transport.get_write_buffer_size())
        return self._answered

    def _watch(self, timeout: float, unsent_before: int) -> None:
        """A long upload, or an answer that trickles, is not silence."""
        now, unsent = self._loop.time(), self.transport.get_write_buffer_size()
        if unsent < unsent_before:
            self._heard_at = now
        if (left := self._heard_at + timeout - now) > 0:
            self._set_timer(left, partial(self._watch, timeout, unsent))
        else:
            self._fail(TimeoutError(f"no answer in {timeout:g} s"))

    def _set_timer(self, seconds: float, callback: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(seconds, callback)

    def _fail(self, error: OSError) -> None:
        self.transport.abort()
        if self._answered and not self._answered.done():
            self._answered.set_exception(error)

    def _finish(self) -> None:
        self._answer.content = b"".join(self._chunks)
        if self._answered and not self._answered.done():
            self._answered.set_result(self._answer)
        self._answered = None
        self._forget_answer()

    def _forget_answer(self) -> None:
        self._answer = Answer()
        self._chunks: list[bytes] = []

    # What asyncio calls.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._heard_at = self._loop.time()
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._fail(ConnectionError("the answer is not HTTP"))

    def eof_received(self) -> None:
        names = {name.lower() for name, _ in self._answer.headers}
        if self._answer.status and names.isdisjoint({b"content-length", b"transfer-encoding"}):
            self._finish()  # Its end is that of the connection.
        self.connection_lost(None)

    def connection_lost(self, error: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._fail(error if isinstance(error, OSError) else ConnectionError("it closed early"))

    # What the parser calls.

    def on_message_begin(self) -> None:
        if self._answered is None:  # Such as a 408, which must not pass for the next one's answer.
            self.transport.abort()

    def on_header(self, name: bytes, value: bytes) -> None:
        self._answer.headers.append((name, value))

    def on_headers_complete(self) -> None:
        self._answer.status = self._parser.get_status_code()

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        if self._answer.status < 200:
            self._forget_answer()
            return
        self._finish()
        if self._parser.should_keep_alive() and not self.transport.get_write_buffer_size():
            self._set_timer(IDLE_SECONDS, self.transport.abort)
        else:
            self.transport.abort()
