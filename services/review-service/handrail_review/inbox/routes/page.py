"""The one HTML page, its static files, and the content security policy that they run under."""

import functools
import hashlib
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Template
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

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


class _Files(StaticFiles):
    """Served under a hash of them all, so a browser may keep them, and two releases never mix."""

    def __init__(self, folder: Path) -> None:
        super().__init__(directory=folder)
        paths = sorted(filter(Path.is_file, folder.rglob("*")))
        self.names = [path.relative_to(folder).as_posix() for path in paths]
        self.version = hashlib.sha256(b"\0".join(map(Path.read_bytes, paths))).hexdigest()[:12]

    def get_path(self, scope: Scope) -> str:
        path = Path(super().get_path(scope))
        if not path.is_relative_to(self.version):
            raise HTTPException(404)
        return str(path.relative_to(self.version))

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
        return response


@functools.cache
def _read(folder: Path) -> tuple[Template, _Files]:
    template = Template((folder / "page.html").read_text("utf-8"), autoescape=True)
    return template, _Files(folder / "static")


class Page:
    def __init__(self, settings: ReviewSettings) -> None:
        self._template, self._files = _read(FOLDER)
        self._static = f"{settings.inbox_prefix}/static/{self._files.version}"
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

        return [*(Route(path, page) for path in PATHS), Mount("/static", self._files)]

    def response(self, status: int = 200, **more: str) -> Response:
        """The same for everyone: a review's link shows nothing, and decides nothing, by itself."""
        html = self._template.render(
            settings=self._settings | more, static=self._static, files=self._files.names
        )
        return HTMLResponse(html, status, self._headers)
