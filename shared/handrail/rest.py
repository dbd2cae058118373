"""What the SDK's HTTP clients share: signing in, exact JSON, errors and retries."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx2

from handrail import environment, jsontext, proxies, tracing
from handrail.backoff import retrying
from handrail.errors import ApiError, ConfigurationError, Erased, Stopped, Unavailable, describe
from handrail.models.reviews import MAX_WAIT_SECONDS

REQUEST_TIMEOUT = 30.0
# Bodies are checked by the service against its own limit; this only stops runaway recursion.
_MAX_DEPTH = 200
_REFUSALS: dict[str, type[ApiError]] = {"stopped": Stopped, "erased": Erased}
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


class RestClient:
    """A client of one service. Use it with `async with`, or call `close`.

    `token` is a user's JWT or a key: by default `HANDRAIL_KEY`, or else `HANDRAIL_SERVICE_KEY`.
    Every route is safe to repeat, so a request is tried again for `retry_for` seconds while the
    service is unavailable.
    """

    _service: str
    _url_variable: str

    def __init__(
        self, url: str | None = None, token: str | None = None, *, retry_for: float = 10.0
    ) -> None:
        url = (url or environment.require(self._url_variable)).strip()
        what, token = (
            environment.program_key() if token is None else ("The token or key", token.strip())
        )
        if not url.startswith(("http://", "https://")):
            raise ConfigurationError(f"{self._url_variable} must start with http:// or https://")
        if " " in url or not url.isprintable():
            raise ConfigurationError(f"{self._url_variable} holds a space or a line break")
        if not (token.isascii() and token.isprintable()):
            raise ConfigurationError(f"{what} holds characters that no header can carry")
        self._retry_for = retry_for
        self._http = proxies.http_client(
            url,
            base_url=url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            # Each wait holds a connection, and must not keep other requests from theirs.
            limits=httpx2.Limits(max_connections=2048, max_keepalive_connections=32),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def _request(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: dict[str, Any] | None = None,
        timeout: float = REQUEST_TIMEOUT,
    ) -> Any:
        """The parsed answer. Raises `ApiError` for a refusal, or `Unavailable`."""
        request = self._http.build_request(
            method,
            path,
            content=None if body is None else jsontext.dumps(jsontext.plain(body, _MAX_DEPTH)),
            params={name: value for name, value in (query or {}).items() if value is not None},
            headers={"Content-Type": "application/json", **tracing.headers()},
            timeout=httpx2.Timeout(timeout, connect=5),
        )
        return await retrying(lambda: self._send(request), self._retry_for)

    async def _send(self, request: httpx2.Request) -> Any:
        try:
            response = await (stand_in or self._http.send)(request)
        except httpx2.TransportError as error:
            where = request.url.netloc.decode()
            raise Unavailable(self._service, f"{where}: {describe(error)}") from None
        if response.status_code == 204:
            return None
        if not response.is_success:
            refusal = refusal_in(response)
            if response.status_code in _TRY_AGAIN:
                raise Unavailable(self._service, str(refusal))
            raise refusal
        try:
            return jsontext.loads_trusted(response.content)
        except ValueError:
            raise _not_handrail(response) from None


def refusal_in(response: httpx2.Response) -> ApiError:
    try:
        body = jsontext.loads(response.content)
        kind = _REFUSALS.get(body["code"], ApiError)
        return kind(response.status_code, body["code"], body["detail"], dict(response.headers))
    except (ValueError, KeyError, TypeError):
        return _not_handrail(response)


def _not_handrail(response: httpx2.Response) -> ApiError:
    where = response.url.netloc.decode()
    detail = f"{where} answered {response.status_code}, but not as a Handrail service does"
    return ApiError(response.status_code, "unexpected_answer", detail)
