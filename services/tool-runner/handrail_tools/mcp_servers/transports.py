"""Reaching an MCP server by HTTP. It gets what its table gives, and nothing else of ours."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Any

import httpx2
import structlog
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from handrail import proxies
from handrail_tools.mcp_servers.config import Server
from handrail_tools.mcp_servers.mending import with_whole_characters

Token = Callable[[], Awaitable[str]]

log = structlog.get_logger()


class NotAuthorized(httpx2.RequestError):
    """The server answered 401 or 403. The SDK keeps this as the cause of its own error."""

    def __init__(self, words: str, status: int = 401) -> None:
        super().__init__(words)
        self.status = status


def transport_to(
    name: str, server: Server, max_event_bytes: int, token: Token | None = None
) -> AbstractAsyncContextManager[Any]:
    assert server.url

    async def sign(request: httpx2.Request) -> None:
        if token:
            request.headers["Authorization"] = f"Bearer {await token()}"

    async def look_at(response: httpx2.Response) -> None:
        # The SDK's error does not give the status, and wrong `headers` are the likeliest fault.
        if response.status_code in (401, 403):
            log.warning("mcp_server_refuses_headers", server=name, status=response.status_code)
            # Over Streamable HTTP, a GET may be resuming the answer to a call that was accepted.
            if response.request.method == ("GET" if server.sse else "POST"):
                words = (
                    f"HTTP {response.status_code} {response.headers.get('www-authenticate', '')}"
                )
                raise NotAuthorized(words.strip(), response.status_code)
        if "content-encoding" not in response.headers:
            response.stream = _Mended(response, max_event_bytes)

    hooks = {"request": [sign], "response": [look_at]}
    client = partial(proxies.http_client, server.url, event_hooks=hooks)
    headers = {"Accept-Encoding": "identity"} | server.headers
    if server.sse:
        return sse_client(
            server.url, headers, httpx_client_factory=client, max_sse_event_size=max_event_bytes
        )
    # Each call is bounded by its tool's own time limit.
    timeout = httpx2.Timeout(10, read=None)
    # The slots limit calls. One that waited for the pool would be sent after any stop meanwhile.
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
    http = client(headers=headers, timeout=timeout, limits=limits)
    return _over_http(server.url, http, max_event_bytes)


@asynccontextmanager
async def _over_http(
    url: str, http: httpx2.AsyncClient, max_event_bytes: int
) -> AsyncIterator[Any]:
    async with (
        http,
        streamable_http_client(
            url,
            http_client=http,
            max_sse_event_size=max_event_bytes,
            # Otherwise one failed request ends all the others.
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams


class _Mended(httpx2.AsyncByteStream):
    """A response's body with whole characters, and no message over the limit."""

    def __init__(self, response: httpx2.Response, max_bytes: int) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        self._stream = response.stream
        self._has_events = "event-stream" in response.headers.get("content-type", "")
        self._max_bytes = max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held = bytearray()
        async for chunk in self._stream:
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1 if self._has_events else 0
            if end:
                yield with_whole_characters(bytes(held) + chunk[:end])
                held.clear()
            held += chunk[end:]
            if len(held) > self._max_bytes:
                raise httpx2.DecodingError("its answer is over HANDRAIL_MCP_MAX_EVENT_BYTES")
        yield with_whole_characters(bytes(held))

    async def aclose(self) -> None:
        await self._stream.aclose()
