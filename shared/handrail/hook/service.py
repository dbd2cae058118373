"""Requests to the review service."""

import json
import ssl
import time
from http.client import HTTPException
from typing import Any
from urllib import request

from handrail.hook.blocked import Blocked
from handrail.loopback import is_loopback

_SECONDS_TO_ANSWER = 10
# Enough for a restart of one replica, while a service that is down is soon reported.
_PATIENCE = 2.0
_PAUSE = 0.5
_MAX_ANSWER_BYTES = 64 * 1024**2
_PASSING = (502, 503, 504)


class Refused(Blocked):
    def __init__(self, code: str, detail: Any) -> None:
        if isinstance(detail, list):
            detail = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in detail)
        super().__init__(detail)
        self.code = code


class Unavailable(Blocked):
    pass


class Service:
    def __init__(self, url: str, key: str) -> None:
        self._url = url
        self._headers = {
            "Authorization": f"Bearer {key}",
            "Content-Type": "application/json",
            "User-Agent": "handrail-hook",
        }
        # It has no handler for redirects, which would take the key elsewhere.
        self._opener = request.OpenerDirector()
        self._opener.add_handler(request.ProxyHandler({} if is_loopback(url) else None))
        self._opener.add_handler(request.UnknownHandler())
        self._opener.add_handler(request.HTTPHandler())
        if url.lower().startswith("https:"):
            self._opener.add_handler(request.HTTPSHandler(context=ssl.create_default_context()))

    def send(
        self, path: str, body: Any = None, wait: int = 0, patience: float = _PATIENCE
    ) -> dict[str, Any]:
        """POST `body`, or GET with none. It is repeated for `patience` seconds of an outage."""
        url = self._url + path + (f"?wait={wait}" if wait else "")
        data = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        give_up_at = time.monotonic() + patience
        while True:
            try:
                return self._once(request.Request(url, data, self._headers), wait)
            except Unavailable:
                if time.monotonic() >= give_up_at:
                    raise
            time.sleep(_PAUSE)

    def _once(self, asked: request.Request, wait: int) -> dict[str, Any]:
        try:
            with self._opener.open(asked, timeout=wait + _SECONDS_TO_ANSWER) as response:
                status, text = response.status, response.read(_MAX_ANSWER_BYTES)
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", None) or error
            raise Unavailable(f"Cannot reach Handrail at {self._url}: {cause}") from None
        answer = _as_object(text)
        if answer and status in (200, 202):
            return answer
        if status in _PASSING:
            raise Unavailable(f"Handrail at {self._url} is unavailable (HTTP {status}).")
        if status >= 400 and answer.keys() >= {"code", "detail"}:
            raise Refused(answer["code"], answer["detail"])
        what = "a redirect" if 300 <= status < 400 else "something other than Handrail's JSON"
        raise Blocked(f"{self._url} answered {what} (HTTP {status}). Check HANDRAIL_REVIEW_URL.")


def _as_object(text: bytes) -> dict[str, Any]:
    try:
        answer = json.loads(text)
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}
