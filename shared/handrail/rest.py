"""What the SDK's HTTP clients share: signing in, exact JSON, errors and retries."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar
from urllib.parse import quote, urlencode

from yarl import URL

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
)
from handrail.loopback import is_loopback
from handrail.models.reviews import MAX_WAIT_SECONDS

if TYPE_CHECKING:
    from aiohttp import ClientResponse

REQUEST_TIMEOUT = 30.0
# Bodies are checked by the service against its own limit; this only stops runaway recursion.
_MAX_DEPTH = 200
_REFUSALS: dict[str, type[ApiError]] = {"stopped": Stopped, "erased": Erased}
_JSON = "application/json"
_TRY_AGAIN = frozenset({502, 503, 504})
# A service that is shutting down answers waits at once; do not spin on it.
_MIN_SECONDS_BETWEEN_WAITS = 0.2

T = TypeVar("T")


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes


stand_in: Callable[[str, URL, bytes], Awaitable[Answer]] | None = None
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
    base: str
    netloc: str
    is_loopback: bool


@lru_cache(64)
def _address(url: str, variable: str) -> _Address:
    if not url.startswith(("http://", "https://")):
        raise ConfigurationError(f"{variable} must start with http:// or https://")
    if " " in url or not url.isprintable():
        raise ConfigurationError(f"{variable} holds a space or a line break")
    try:
        parts = URL(url)
    except ValueError as error:
        raise ConfigurationError(f"{variable} is not an address: {error}") from None
    if not (parts.host and parts.port):
        raise ConfigurationError(f"{variable} needs a host, and a port above 0")
    origin = str(parts.origin())
    base = origin + parts.raw_path.rstrip("/")
    return _Address(base, origin.partition("://")[2], is_loopback(url))


class RestClient:
    """A client of one service. Use it with `async with`, or call `close`.

    `token` is a user's JWT or a key: by default `HANDRAIL_KEY`, or else `HANDRAIL_SERVICE_KEY`.
    Every route is safe to repeat, so a request is tried again for `retry_for` seconds while the
    service is unavailable.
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
    ) -> None:
        if settings is None:
            settings = environment.read() if not url or token is None else {}
        url = (url or environment.require(self._url_variable, settings)).strip()
        what, token = (
            environment.program_key(settings)
            if token is None
            else ("The token or key", token.strip())
        )
        self._address = _address(url, self._url_variable)
        if not (token.isascii() and token.isprintable()):
            raise ConfigurationError(f"{what} holds characters that no header can carry")
        self._headers = environment.Concealed({"Authorization": f"Bearer {token}"} if token else {})
        self._retry_for = retry_for
        self._proxy = None if self._address.is_loopback or stand_in else proxies.proxy_for(URL(url))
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
        attempt = partial(self._exchange, method, target_of(path, query), content, timeout=timeout)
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
        if stand_in:
            return self._parsed(await stand_in(method, self._url_of(target), content))
        async with self._response(method, target, content, headers, timeout) as response:
            answer = Answer(response.status, response.headers, await response.read())
        return self._parsed(answer)

    @asynccontextmanager
    async def _response(
        self,
        method: str,
        target: str,
        content: bytes = b"",
        headers: Mapping[str, str] | None = None,
        timeout: float = REQUEST_TIMEOUT,
    ) -> AsyncIterator["ClientResponse"]:
        """Raises `Unavailable`, also if the block cannot read the body."""
        from handrail import pool

        headers = {"Content-Type": _JSON, **self._headers, **tracing.headers(), **(headers or {})}
        if not all(map(str.isprintable, headers.values())):
            raise InvalidData("A header may not hold a line break or another control character")
        sending = pool.send(method, self._url_of(target), headers, content, self._proxy, timeout)
        try:
            async with await sending as response:
                yield response
        except pool.FAILURES as failure:
            cause = f"{self._address.netloc}: {pool.cause_of(failure)}"
            raise Unavailable(self._service, cause) from None

    def _url_of(self, target: str) -> URL:
        return URL(self._address.base + target, encoded=True)

    def _parsed(self, answer: Answer) -> Any:
        if answer.status == 204:
            return None
        if answer.status >= 300:
            refusal = refusal_in(answer, self._address.netloc)
            if answer.status in _TRY_AGAIN:
                raise Unavailable(self._service, str(refusal))
            raise refusal
        try:
            return jsontext.loads_trusted(answer.content)
        except ValueError:
            raise _not_handrail(answer, self._address.netloc) from None


def target_of(path: str, query: dict[str, Any] | None) -> str:
    given = {
        name: str(value).lower() if isinstance(value, bool) else value
        for name, value in (query or {}).items()
        if value is not None
    }
    path = quote(path, safe="/%:@,=+")
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def refusal_in(answer: Answer, where: str) -> ApiError:
    try:
        body = jsontext.loads(answer.content)
        kind = _REFUSALS.get(body["code"], ApiError)
        headers = {name.lower(): value for name, value in answer.headers.items()}
        return kind(answer.status, body["code"], body["detail"], headers)
    except (ValueError, KeyError, TypeError):
        return _not_handrail(answer, where)


def _not_handrail(answer: Answer, where: str) -> ApiError:
    detail = f"{where} answered {answer.status}, but not as a Handrail service does"
    return ApiError(answer.status, "unexpected_answer", detail)
