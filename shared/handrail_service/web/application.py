"""Assembling a service's Starlette application."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import cache
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.opentelemetry import OpenTelemetryMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Route

from handrail import tracing
from handrail_service.configuration.settings import RestServiceSettings, ServiceSettings
from handrail_service.continuity.middleware import RefuseIfInDoubt
from handrail_service.identity.callers import Authenticator
from handrail_service.process.health import Health
from handrail_service.web import api_docs
from handrail_service.web.observe import Observe, error_response
from handrail_service.web.openapi import build_openapi
from handrail_service.web.routes import Guard, Responder, endpoints_of

if TYPE_CHECKING:  # The gateway has no database, and need not load its libraries.
    from handrail_service.continuity.guard import Continuity


def rest_routes(
    title: str,
    settings: RestServiceSettings,
    authenticator: Authenticator,
    *owners: object,
    guard: Guard | None = None,
) -> list[BaseRoute]:
    """The routes that `owners` declare with `@route`, their OpenAPI document, and its page."""
    endpoints = endpoints_of(owners)
    document = cache(lambda: build_openapi(title, endpoints, settings.root_path))
    page = cache(lambda: api_docs.render_api_docs(document()))

    async def openapi(_: Request) -> Response:
        return JSONResponse(document())

    async def docs(_: Request) -> Response:
        return HTMLResponse(page(), headers=api_docs.HEADERS)

    return [
        *(Responder(each, authenticator, settings, guard).as_route() for each in endpoints),
        Route("/openapi.json", openapi),
        Route("/docs", docs),
    ]


def build_app(
    settings: ServiceSettings,
    health: Health,
    routes: Sequence[BaseRoute],
    lifespan: Callable[[], AbstractAsyncContextManager[None]],
    origins: Sequence[str] = (),
    continuity: "Continuity | None" = None,
) -> Starlette:
    """`origins` are the pages that may call it, if not just those in its settings."""
    middleware = [Middleware(Observe, health.registry)]
    if continuity:
        middleware.append(Middleware(RefuseIfInDoubt, continuity))
    if origins := origins or settings.allowed_origins:
        cors = Middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST", "PUT", "DELETE"],
            allow_headers=["*"],
            expose_headers=["*"],
        )
        middleware.insert(0, cors)
    if tracing.is_on():
        # A span records the query string, which at sign-in holds an authorisation code.
        untraced = [r"/(healthz|readyz|metrics)$", r"[?&](code|token)="]
        middleware.insert(0, Middleware(OpenTelemetryMiddleware, excluded_urls=untraced))

    async def as_json(_: Request, error: Exception) -> Response:
        return error_response(error)

    app = Starlette(
        routes=[*health.routes(), *routes],
        middleware=middleware,
        exception_handlers={HTTPException: as_json},
        lifespan=lambda _: lifespan(),
    )
    app.state.health = health
    return app
