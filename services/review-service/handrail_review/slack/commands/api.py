"""Slack's Web API. No failure's text holds a token."""

from functools import cached_property
from typing import Any

import httpx2

from handrail import proxies
from handrail_review.deliveries.jobs.transports import (
    Hopeless,
    Throttled,
    Undelivered,
    cause_of,
    seconds_to_wait,
)
from handrail_review.slack.blocks import Content
from handrail_service.configuration.tables.base import expand_variables
from handrail_service.configuration.tables.messages import SlackTable

TIMEOUT = 10.0
# Slack's own faults, and those that an operator can mend. Any other is about the one message.
_PASSING = {
    *("internal_error", "fatal_error", "service_unavailable", "request_timeout"),
    *("update_failed", "team_added_to_org", "org_login_required", "accesslimited"),
    *("invalid_auth", "not_authed", "token_expired", "token_revoked", "account_inactive"),
}
_TOO_FAST = ("ratelimited", "rate_limited")
# Otherwise Slack would make links and mentions of a notification's text.
_LITERAL = {"parse": "none", "link_names": False}


class Refused(Hopeless):
    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack refused {method}: {code}")
        self.code = code


class SlackApi:
    def __init__(self, table: SlackTable) -> None:
        """Raises `ValueError`, which starts with the key."""
        self._bot_token = _value_of(table, "bot_token", "xoxb-")
        self._app_token = _value_of(table, "app_token", "xapp-")
        self._url = _value_of(table, "api_url", "https://", "http://").rstrip("/")

    @cached_property
    def _client(self) -> httpx2.AsyncClient:
        return proxies.http_client(self._url, timeout=TIMEOUT)

    async def close(self) -> None:
        if client := vars(self).pop("_client", None):
            await client.aclose()

    async def post(self, channel: str, content: Content) -> str:
        """Returns the message's `ts`."""
        quiet = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False, **_LITERAL}
        message = {"channel": channel, **content._asdict(), **quiet}
        return str((await self._call("chat.postMessage", json=message))["ts"])

    async def update(self, channel: str, ts: str, content: Content) -> None:
        message = {"channel": channel, "ts": ts, **content._asdict(), **_LITERAL}
        await self._call("chat.update", json=message)

    async def delete(self, channel: str, ts: str) -> None:
        await self._call("chat.delete", json={"channel": channel, "ts": ts})

    async def history(self, channel: str, oldest: float) -> list[dict[str, Any]]:
        since = {"channel": channel, "oldest": f"{oldest:.6f}", "limit": 999}
        return list((await self._call("conversations.history", data=since))["messages"])

    async def open_form(self, trigger_id: str, view: dict[str, Any]) -> None:
        await self._call("views.open", json={"trigger_id": trigger_id, "view": view})

    async def workspace(self) -> str:
        return str((await self._call("auth.test")).get("team"))

    async def socket_url(self) -> str:
        return str((await self._call("apps.connections.open", self._app_token))["url"])

    async def _call(self, method: str, token: str | None = None, **body: Any) -> dict[str, Any]:
        headers = {"authorization": f"Bearer {token or self._bot_token}"}
        if "json" in body:
            headers["content-type"] = "application/json; charset=utf-8"
        try:
            response = await self._client.post(f"{self._url}/{method}", headers=headers, **body)
        except httpx2.HTTPError as error:
            raise Undelivered(f"Slack cannot be reached: {cause_of(error)}") from None
        try:
            answer = dict(response.json())
        except (ValueError, TypeError):
            answer = {}
        if answer.get("ok"):
            return answer
        code = str(answer.get("error", ""))[:100]
        if response.status_code == 429 or code in _TOO_FAST:
            pause = seconds_to_wait(response.headers.get("retry-after", ""))
            raise Throttled(f"Slack limits the rate of {method}", pause)
        if code and code not in _PASSING and not response.is_server_error:
            raise Refused(method, code)
        raise Undelivered(f"Slack failed {method}: {code or response.status_code}")


def _value_of(table: SlackTable, key: str, *starts: str) -> str:
    try:
        value = expand_variables(getattr(table, key)).strip()
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None
    if not (value.startswith(starts) and value.isascii() and value.isprintable()):
        raise ValueError(f"{key}: must be one line that starts with {' or '.join(starts)}")
    return value
