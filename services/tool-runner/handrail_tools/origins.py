"""The web pages that may call the runner, over REST or MCP."""

from contextlib import suppress
from ipaddress import ip_address

from starlette.requests import Request

from handrail.errors import ApiError
from handrail_service.identity.callers import Caller
from handrail_service.web.addresses import origin_of
from handrail_tools.settings import ToolsSettings

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


class Origins:
    def __init__(self, settings: ToolsSettings) -> None:
        own = filter(None, [settings.inbox_url, settings.mcp_url])
        spellings = [each for url in own for each in _spellings(origin_of(url))]
        self.allowed = [*settings.allowed_origins, *spellings]

    def check(self, request: Request, caller: Caller) -> None:
        origin = request.headers.get("origin")
        if origin is None or origin in self.allowed or "*" in self.allowed:
            return
        if not _is_our_own_page(request, origin, caller):
            raise ApiError(403, "origin_not_allowed", "Origin is not in HANDRAIL_ALLOWED_ORIGINS")


def _is_our_own_page(request: Request, origin: str, caller: Caller) -> bool:
    """Any page can point its own host name at us, and then seems to be of our origin.

    It cannot do that with a numeric address, and it lacks the inbox's token.
    """
    host = origin.partition("://")[2]
    is_where_it_asks = host == request.headers.get("host")
    if caller.may_decide:
        # A proxy may have rewritten the Host header.
        is_forwarded = host == request.headers.get("x-forwarded-host")
        browser_says_so = request.headers.get("sec-fetch-site") == "same-origin"
        return is_where_it_asks or is_forwarded or browser_says_so
    return is_where_it_asks and _needs_no_dns(request.url.hostname or "")


def _needs_no_dns(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host))
    return host == "localhost"


def _spellings(origin: str) -> list[str]:
    """People open a local inbox by any name of the loopback address."""
    for name in _LOOPBACK:
        scheme, found, port = origin.partition(f"://{name}")
        if found and port[:1] in ("", ":"):
            return [f"{scheme}://{other}{port}" for other in _LOOPBACK]
    return [origin]
