"""What the SDK's HTTP clients share: signing in, exact JSON, errors and retries."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, Self, TypeVar
from urllib.parse import quote, urlencode

import httpx2

from handrail import environment, jsontext, proxies, tracing
from handrail.backoff import retrying
from handrail.errors import (
    ApiError,
    ConfigurationError,
    Erased,
    HandrailError,
    InvalidData,
    Stopped,
    Unavailable,
    describe,
)
from handrail.loopback import is_loopback
from handrail.models.reviews import MAX_WAIT_SECONDS
from handrail.pool import CONNECT_SECONDS, Answer, Origin, Pool

REQUEST_TIMEOUT = 30.0
# Bodies are checked by the service against its own limit; this only stops runaway recursion.
_MAX_DEPTH = 200
_REFUSALS: dict[str, type[ApiError]] = {"stopped": Stopped, "erased": Erased}
_JSON = "application/json"
_TRY_AGAIN = frozenset({502, 503, 504})
# A service that is shutting down answers waits at once; do not spin on it.
_MIN_SECONDS_BETWEEN_WAITS = 0.2

T = TypeVar("T")

stand_in: Callable[[httpx2.Request], Awaitable[httpx2.Response]] | None = None
"""Set by `handrail.testing`, which then answers every client's requests."""


def path_segment(identifier: str) -> str:
    # Dots are escaped too, or the id ".." would climb out of its route.
    return quote(identifier, safe="").replace(".", "%2E")


async def long_poll(
    ask: Callable[[float], Awaitable[T]], is_over: Callable[[T], bool], timeout: float | None
) -> T:
    """Repeat a request that waits for some seconds, until it is over or `timeout` has passed."""
    ends_at = math.inf if timeout is None else time.monotonic() + timeout
    while True:
        asked_at = time.monotonic()
        answer = await ask(round(min(MAX_WAIT_SECONDS, max(0, ends_at - asked_at)), 3))
        if is_over(answer) or time.monotonic() >= ends_at:
            return answer
        await asyncio.sleep(max(0, asked_at + _MIN_SECONDS_BETWEEN_WAITS - time.monotonic()))


class _Address(NamedTuple):
    origin: Origin
    netloc: str
    base_path: str
    is_loopback: bool


@lru_cache(64)
def _address(url: str, variable: str) -> _Address:
    if not url.startswith(("http://", "https://")):
        raise ConfigurationError(f"{variable} must start with http:// or https://")
    if " " in url or not url.isprintable():
        raise ConfigurationError(f"{variable} holds a space or a line break")
    try:
        parts = httpx2.URL(url)
    except httpx2.InvalidURL as error:
        raise ConfigurationError(f"{variable} is not an address: {error}") from None
    is_tls = parts.scheme == "https"
    origin = Origin(parts.raw_host.decode(), parts.port or (443 if is_tls else 80), is_tls)
    if not (origin.host and 0 < origin.port < 2**16):
        raise ConfigurationError(f"{variable} needs a host, and a port below 65536")
    base_path = parts.raw_path.decode().partition("?")[0].rstrip("/")
    return _Address(origin, parts.netloc.decode(), base_path, is_loopback(url))


class RestClient:
    """A client of one service. Use it with `async with`, or call `close`.

    `token` is a user's JWT or a key: by default `HANDRAIL_KEY`, or else `HANDRAIL_SERVICE_KEY`.
    Every route is safe to repeat, so a request is tried again for `retry_for` seconds while the
    service is unavailable. A `pool` that it is given outlives it.
    """

    _service: str
    _url_variable: str

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retry_for: float = 10.0,
        settings: environment.Values | None = None,
        pool: Pool | None = None,
    ) -> None:
        if settings is None:
            settings = environment.read() if not url or token is None else {}
        self._url = (url or environment.require(self._url_variable, settings)).strip()
        what, token = (
            environment.program_key(settings)
            if token is None
            else ("The token or key", token.strip())
        )
        self._address = _address(self._url, self._url_variable)
        if not (token.isascii() and token.isprintable()):
            raise ConfigurationError(f"{what} holds characters that no header can carry")
        self._headers = environment.Concealed({"Authorization": f"Bearer {token}"} if token else {})
        self._retry_for = retry_for
        self._may_need_proxy = not self._address.is_loopback and proxies.is_any_set()
        self._pool = pool or Pool()
        self._owns_pool = pool is None
        self._under_way: set[asyncio.Timeout] = set()
        self._is_closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Requests that are under way end too, so that none can claim an approval for nobody."""
        self._is_closed = True
        while self._under_way:
            self._under_way.pop().reschedule(0)
        if self._owns_pool:
            self._pool.close()
        if "_http" in vars(self):
            await self._http.aclose()

    @cached_property
    def _http(self) -> httpx2.AsyncClient:
        """For what the pool does not do: proxies, and answers that are read as a stream."""
        # Each wait holds a connection, and must not keep other requests from theirs.
        limits = httpx2.Limits(max_connections=2048, max_keepalive_connections=32)
        url = self._url
        return proxies.http_client(url, base_url=url, headers=self._headers, limits=limits)

    async def _request(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: dict[str, Any] | None = None,
        timeout: float = REQUEST_TIMEOUT,
    ) -> Any:
        """The parsed answer. Raises `ApiError` for a refusal, or `Unavailable`."""
        content = b"" if body is None else jsontext.dumps(jsontext.plain(body, _MAX_DEPTH))
        attempt = partial(self._exchange, method, _target(path, query), content, timeout=timeout)
        if not self._is_closed:
            try:
                async with asyncio.timeout(None) as until_closed:
                    self._under_way.add(until_closed)
                    return await retrying(attempt, self._retry_for)
            except TimeoutError:
                if not until_closed.expired():
                    raise
            finally:
                self._under_way.discard(until_closed)
        raise HandrailError("The client, or the run that it belongs to, has been closed")

    async def _exchange(
        self,
        method: str,
        target: str,
        content: bytes = b"",
        headers: Mapping[str, str] | None = None,
        timeout: float = REQUEST_TIMEOUT,
    ) -> Any:
        """One attempt at a request, whose `target` is a path that has been escaped."""
        headers = {"Content-Type": _JSON, **self._headers, **tracing.headers(), **(headers or {})}
        if stand_in or self._may_need_proxy:
            limit = httpx2.Timeout(timeout, connect=CONNECT_SECONDS)
            build = self._http.build_request
            return await self._send(
                build(method, target, content=content, headers=headers, timeout=limit)
            )
        if not all(map(str.isprintable, headers.values())):
            raise InvalidData("A header may not hold a line break or another control character")
        address = self._address
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        head = (
            f"{method} {address.base_path}{target} HTTP/1.1\r\nHost: {address.netloc}\r\n"
            f"User-Agent: handrail\r\nAccept-Encoding: identity\r\n"
            f"{lines}Content-Length: {len(content)}\r\n\r\n"
        )
        try:
            answer = await self._pool.exchange(address.origin, head.encode() + content, timeout)
        except OSError as error:
            raise self._unreachable(error) from None
        return self._parsed(answer)

    async def _send(self, request: httpx2.Request) -> Any:
        try:
            response = await (stand_in or self._http.send)(request)
        except httpx2.TransportError as error:
            raise self._unreachable(error) from None
        return self._parsed(_answer_in(response))

    def _unreachable(self, error: Exception) -> Unavailable:
        return Unavailable(self._service, f"{self._address.netloc}: {describe(error)}")

    def _parsed(self, answer: Answer) -> Any:
        if answer.status == 204:
            return None
        if answer.status >= 300:
            refusal = _refusal(answer, self._address.netloc)
            if answer.status in _TRY_AGAIN:
                raise Unavailable(self._service, str(refusal))
            raise refusal
        try:
            return jsontext.loads_trusted(answer.content)
        except ValueError:
            raise _not_handrail(answer, self._address.netloc) from None


def _target(path: str, query: dict[str, Any] | None) -> str:
    given = {
        name: str(value).lower() if isinstance(value, bool) else value
        for name, value in (query or {}).items()
        if value is not None
    }
    path = quote(path, safe="/%:@,=+")
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def refusal_in(response: httpx2.Response) -> ApiError:
    return _refusal(_answer_in(response), response.url.netloc.decode())


def _answer_in(response: httpx2.Response) -> Answer:
    return Answer(response.status_code, response.headers.raw, response.content)


def _refusal(answer: Answer, where: str) -> ApiError:
    try:
        body = jsontext.loads(answer.content)
        kind = _REFUSALS.get(body["code"], ApiError)
        headers = dict(httpx2.Headers(answer.headers))
        return kind(answer.status, body["code"], body["detail"], headers)
    except (ValueError, KeyError, TypeError):
        return _not_handrail(answer, where)


def _not_handrail(answer: Answer, where: str) -> ApiError:
    detail = f"{where} answered {answer.status}, but not as a Handrail service does"
    return ApiError(answer.status, "unexpected_answer", detail)
