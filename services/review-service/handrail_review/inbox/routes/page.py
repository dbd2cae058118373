"""The one HTML page, its static files, and the content security policy that they run under."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Template
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from handrail_review import inbox
from handrail_review.settings import ReviewSettings
from handrail_service.web.addresses import origin_of

FOLDER = Path(inbox.__file__).parent
PATHS = (
    *("/", "/reviews/{id:path}", "/history", "/runs", "/grants", "/grants/{id}"),
    *("/unknown", "/agents", "/keys", "/reports", "/budgets", "/people", "/settings"),
    *("/connections", "/connections/{name}"),
)
PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}


class _CheckedEachTime(StaticFiles):
    """Modules of two releases must never meet in one page."""

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers["Cache-Control"] = "no-cache"
        return response


class Page:
    def __init__(self, settings: ReviewSettings) -> None:
        self._template = Template((FOLDER / "page.html").read_text("utf-8"), autoescape=True)
        static = FOLDER / "static"
        self._modules = sorted(path.relative_to(static).as_posix() for path in static.rglob("*.js"))
        gateway = (settings.gateway_url or "").replace("ws", "http", 1).rstrip("/")
        client = f"{gateway.removesuffix('/ws') or settings.inbox_prefix}/handrail.js"
        self._settings = {
            "prefix": settings.inbox_prefix,
            "gatewayUrl": settings.gateway_url,
            "clientUrl": client,
            "toolsUrl": (settings.tools_url or settings.inbox_prefix).rstrip("/"),
            "hasProvider": settings.oidc_client_id is not None,
            "maxMessageLength": settings.max_message_length,
            "maxActionItems": settings.max_action_items,
            "personalKeyNodes": settings.personal_key_nodes,
            "maxWaiting": settings.inbox_max_waiting,
        }
        peers = [origin_of(url) for url in (settings.gateway_url, settings.tools_url) if url]
        policy = [
            "default-src 'none'",
            f"script-src 'self' {quote(client, safe=':/[]%') if gateway else ''}".strip(),
            "style-src 'self'",
            "img-src 'self'",
            " ".join(["connect-src 'self'", *peers]),
            "base-uri 'none'",
            "form-action 'none'",
            "frame-ancestors 'none'",
            "require-trusted-types-for 'script'",
            "trusted-types 'none'",
        ]
        self._headers = PRIVATE | {
            "Content-Security-Policy": "; ".join(policy),
            "Cross-Origin-Opener-Policy": "same-origin",
        }

    def routes(self) -> list[BaseRoute]:
        async def page(_: Request) -> Response:
            return self.response()

        return [
            *(Route(path, page) for path in PATHS),
            Mount("/static", _CheckedEachTime(directory=FOLDER / "static")),
        ]

    def response(self, status: int = 200, **more: str) -> Response:
        """The same for everyone: a review's link shows nothing, and decides nothing, by itself."""
        html = self._template.render(settings=self._settings | more, modules=self._modules)
        return HTMLResponse(html, status, self._headers)
