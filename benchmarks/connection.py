"""An HTTP client that is cheap enough not to be the bottleneck."""

import asyncio
from typing import Self

import httptools

from handrail_cli.stack.ports import HOST


class Connection:
    """HTTP/1.1 with one request in flight."""

    def __init__(self, port: int) -> None:
        self._port = port

    async def __aenter__(self) -> Self:
        self._reader, self._writer = await asyncio.open_connection(HOST, self._port)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._writer.close()

    async def exchange(self, request: bytes) -> tuple[int, bytes]:
        """Send a whole request, and return the answer's status and body."""
        self._writer.write(request)
        self._body, self._is_complete = b"", False
        parser = httptools.HttpResponseParser(self)
        while not self._is_complete:
            if not (data := await self._reader.read(2**18)):
                raise RuntimeError("The server closed the connection")
            parser.feed_data(data)
        return parser.get_status_code(), self._body

    def on_body(self, chunk: bytes) -> None:
        self._body += chunk

    def on_message_complete(self) -> None:
        self._is_complete = True
