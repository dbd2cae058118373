"""One attempt at a webhook or a message. No failure's text holds the address."""

import asyncio
import base64
import os
import re
import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Protocol

import httpx2
from standardwebhooks.webhooks import Webhook

from handrail import jsontext, proxies, tracing
from handrail.environment import split_list
from handrail.errors import HandrailError

MIN_SECRET_BYTES = 16
_HOST = re.compile(r"[\w.:-]+")
# Reading a short answer to its end lets the connection be used again.
_ANSWER_BYTES = 64 * 1024
_LONGEST_RETRY_AFTER = 24 * 3600.0
_OVERLOADED = (429, 502, 504)


class Undelivered(HandrailError):
    """An attempt failed."""


class Hopeless(Undelivered):
    """Another attempt would fail in the same way."""


class Gone(Hopeless):
    """The receiver wants no more webhooks."""


class Throttled(Undelivered):
    """The receiver wants a pause, of `seconds` if it said how long."""

    def __init__(self, cause: str, seconds: float | None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class Transport(Protocol):
    async def send(self, message_id: str, body: bytes) -> None: ...

    async def close(self) -> None: ...


class WebhookClient:
    """Posts Standard Webhooks to one address. `secret` lists several while they are rotated."""

    def __init__(self, url: str, secret: str) -> None:
        try:
            self._url = httpx2.URL(url)
        except httpx2.InvalidURL:
            raise ValueError("url is not a URL") from None
        if self._url.scheme not in ("http", "https") or not _HOST.fullmatch(self._url.host):
            raise ValueError("url must start with http:// or https:// and a host")
        self._signers = [Webhook(_key_in(each)) for each in split_list(secret)]

    @cached_property
    def _client(self) -> httpx2.AsyncClient:
        # The sender bounds the whole attempt, which also stops a receiver that drips its answer.
        return proxies.http_client(str(self._url), timeout=None, follow_redirects=False)

    async def send(self, message_id: str, body: bytes) -> None:
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(s.sign(message_id, now, body) for s in self._signers),
            **tracing.headers(),
        }
        try:
            async with self._client.stream(
                "POST", self._url, content=body, headers=headers
            ) as answer:
                async for _ in answer.aiter_raw():
                    if answer.num_bytes_downloaded > _ANSWER_BYTES:
                        break
        except httpx2.HTTPError as error:
            raise Undelivered(f"The receiver cannot be reached: {cause_of(error)}") from None
        if not answer.is_success:
            raise _refusal_in(answer)

    async def close(self) -> None:
        if client := vars(self).pop("_client", None):
            await client.aclose()


class Messenger:
    """Sends a title and a text to one Apprise URL."""

    def __init__(self, url: str) -> None:
        # Imported here because Apprise is slow to load, and many deployments never use it.
        from apprise import Apprise, AppriseAsset
        from apprise.logger import quiet_logs

        proxies.exempt_loopback()
        self._quietly = quiet_logs  # Its warnings quote addresses.
        asset = AppriseAsset(app_id="Handrail", app_desc="Handrail", async_mode=False)
        self._apprise = Apprise(asset=asset)
        with self._quietly():
            if not self._apprise.add([url]):
                raise ValueError("is not a URL that Apprise can use")
        # A thread of its own, so that a receiver that hangs takes none from anything else.
        self._thread = ThreadPoolExecutor(1, "notify")

    async def send(self, message_id: str, body: bytes) -> None:
        message = jsontext.loads_trusted(body)
        if not await asyncio.wrap_future(self._thread.submit(self._notify, **message)):
            raise Undelivered(
                "The service did not take the message; `apprise -vv -b test <address>` shows why"
            )

    def _notify(self, title: str, text: str) -> bool:
        with self._quietly(), self._apprise.notify(text, title, body_format="text") as result:
            return bool(result)

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


def _key_in(secret: str) -> bytes:
    text = secret.removeprefix("whsec_")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < MIN_SECRET_BYTES:
        raise ValueError(
            f"secret must be the base64 of {MIN_SECRET_BYTES} bytes or more, with or without "
            "whsec_ before it, or several with commas between; `openssl rand -base64 32` makes one"
        )
    return key


def _refusal_in(answer: httpx2.Response) -> Undelivered:
    cause = f"The receiver answered {answer.status_code}"
    if answer.status_code == 410:
        return Gone(cause)
    seconds = seconds_to_wait(answer.headers.get("retry-after", ""))
    if seconds or answer.status_code in _OVERLOADED:
        return Throttled(cause, seconds)
    return Undelivered(cause)


def seconds_to_wait(retry_after: str) -> float | None:
    """What the header asks for, as a number or a date. None if that is nothing, or unreadable."""
    try:
        if re.fullmatch(r"\d+(\.\d+)?", retry_after):
            seconds = float(retry_after)
        else:
            moment = parsedate_to_datetime(retry_after)
            moment = moment.replace(tzinfo=moment.tzinfo or UTC)
            seconds = (moment - datetime.now(UTC)).total_seconds()
    except (ValueError, OverflowError):
        return None
    return min(seconds, _LONGEST_RETRY_AFTER) if seconds > 0 else None


def cause_of(error: BaseException) -> str:
    """The innermost failure, in the system's words, which name no host."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, ssl.SSLError):
        return str(error.reason)
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
    return type(error).__name__
