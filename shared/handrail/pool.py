"""The kept-alive connections of each event loop, which all of its `RestClient`s share.

This is aiohttp, since a request costs five times the CPU in httpx. It is slow to import, so
`handrail.rest` does that at the first request.
"""

import asyncio
import io
import weakref
from collections.abc import AsyncGenerator, Mapping

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from handrail import proxies
from handrail.errors import describe

CONNECT_SECONDS = 5.0
# Servers and load balancers drop idle connections, and some do so silently.
IDLE_SECONDS = 5.0
FAILURES = (aiohttp.ClientError, HttpProcessingError, TimeoutError)

_SLOWEST_UPLOAD_BYTES_A_SECOND = 16 * 1024
_MAX_BYTES_IN_ONE_WRITE = 512 * 1024

_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, object]] = {}


async def send(
    method: str,
    url: URL,
    headers: Mapping[str, str],
    content: bytes,
    proxy: URL | None,
    timeout: float,
) -> aiohttp.ClientResponse:
    """Raises one of `FAILURES`, also after `timeout` seconds of silence. No POST is sent twice."""
    session = await _session()
    is_tls = url.scheme == "https" or (proxy is not None and proxy.scheme == "https")
    # aiohttp has no limit for an upload that the server does not read.
    upload_seconds = len(content) / _SLOWEST_UPLOAD_BYTES_A_SECOND
    async with asyncio.timeout(CONNECT_SECONDS + upload_seconds + timeout):
        return await session.request(
            method,
            url,
            headers=headers,
            data=io.BytesIO(content) if len(content) > _MAX_BYTES_IN_ONE_WRITE else content or None,
            proxy=proxy,
            ssl=proxies.tls_context() if is_tls else True,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=timeout),
        )


def cause_of(failure: Exception) -> str:
    """aiohttp's own words for these hold the address, and so a proxy's password."""
    if isinstance(failure, aiohttp.ClientHttpProxyError):
        return f"the proxy answered {failure.status}"
    if isinstance(failure, aiohttp.ClientResponseError):
        return "the answer is not HTTP"
    if isinstance(failure, aiohttp.ClientProxyConnectionError):
        return f"cannot connect to the proxy at {failure.host}:{failure.port}"
    if isinstance(failure, aiohttp.ClientConnectorCertificateError):
        return describe(failure.certificate_error)
    if isinstance(failure, aiohttp.ClientConnectorError):
        return describe(failure.os_error)
    return "it timed out" if isinstance(failure, TimeoutError) else describe(failure)


class _Connector(aiohttp.TCPConnector):
    def __del__(self, *_: object) -> None:
        """Closing in a forked child would take the parent's connections out of its loop."""


async def _session() -> aiohttp.ClientSession:
    loop = asyncio.get_running_loop()
    if loop not in _sessions or _sessions[loop][0].closed:
        for other in list(_sessions):
            if other.is_closed():
                _sessions.pop(other, None)
        connector = _Connector(
            limit=0,  # Each wait holds a connection, and must not keep other requests from theirs.
            keepalive_timeout=IDLE_SECONDS,
            use_dns_cache=False,
            resolver=aiohttp.ThreadedResolver(),
        )
        # Clients with different keys share it, so it keeps no cookies.
        session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
        _sessions[loop] = session, (closer := _closing(session))
        weakref.finalize(closer, session.detach)  # A loop that never ends is no cause to complain.
        await anext(closer)
    return _sessions[loop][0]


async def _closing(session: aiohttp.ClientSession) -> AsyncGenerator[None, None]:
    """A loop closes its unfinished generators as it ends, and has no other hook for that."""
    try:
        yield
    finally:
        await session.close()
