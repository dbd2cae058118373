"""What happens around every HTTP request: an id, a log line, a timing, and errors as JSON."""

import asyncio
import os
import re
import time
from functools import cache
from http import HTTPStatus

import structlog
from prometheus_client import CollectorRegistry, Histogram
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from handrail.errors import ApiError, Unavailable
from handrail_service.internal import restrictions
from handrail_service.process.health import shutting_down

_USABLE_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_UNLOGGED_ROUTES = frozenset({"/healthz", "/readyz", "/metrics", restrictions.PATH})
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})

log = structlog.get_logger()


def error_response(error: Exception) -> Response:
    """The one shape of a REST error."""
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        error = ApiError(error.status_code, code, error.detail, dict(error.headers or {}))
    elif isinstance(error, Unavailable):
        # The cause names hosts, which are the operator's business.
        log.warning("dependency_unavailable", cause=str(error))
        detail = f"{error.dependency} is unavailable"
        error = ApiError(503, "unavailable", detail, {"Retry-After": "1"})
    elif isinstance(error, ClientDisconnect):
        error = ApiError(400, "client_left", "The request ended before its body did")
    elif not isinstance(error, ApiError):
        log.error("request_crashed", exc_info=error)
        error = ApiError(500, "internal_error", "Internal error; see X-Request-ID in the log")
    return JSONResponse({"detail": error.detail, "code": error.code}, error.status, error.headers)


class Observe:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        seconds = Histogram(
            "handrail_http_request_seconds",
            "Time to answer an HTTP request, waits included",
            ["method", "route", "status"],
            buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
            registry=registry,
        )
        self._seconds_of = cache(seconds.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        request_id = dict(scope["headers"]).get(b"x-request-id")
        if not (request_id and _USABLE_REQUEST_ID.fullmatch(request_id)):
            request_id = os.urandom(8).hex().encode()
        status = 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message.get("headers", ()),
                    (b"x-request-id", request_id),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        bound = structlog.contextvars.bind_contextvars(request_id=request_id.decode())
        try:
            await self._app(scope, receive, send_with_id)
        except Exception as error:
            if status:
                raise
            await error_response(error)(scope, receive, send_with_id)
        except asyncio.CancelledError:
            # A stopping server cancels what is still stuck, and would answer 500, which none retry.
            if not status:
                await error_response(shutting_down())(scope, receive, send_with_id)
            raise
        finally:
            self._record(scope, status, time.perf_counter() - started)
            structlog.contextvars.reset_contextvars(**bound)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # Labels come from our own tables, so that no caller can grow the metrics.
        route = getattr(scope.get("route"), "path_format", "")
        method = scope["method"] if scope["method"] in _METHODS else "OTHER"
        if route not in _UNLOGGED_ROUTES:
            self._seconds_of(method, route, status).observe(seconds)
            log.info("request", method=method, route=route, status=status, ms=round(seconds * 1e3))
