"""Answering every request with the cause, while the database is in doubt."""

from typing import TYPE_CHECKING

from starlette.types import ASGIApp, Receive, Scope, Send

if TYPE_CHECKING:
    from handrail_service.continuity.guard import Continuity

# A restart would not help, and the metrics say that PostgreSQL is not usable.
_ALWAYS_ANSWERED = ("/healthz", "/metrics")


class RefuseIfInDoubt:
    def __init__(self, app: ASGIApp, continuity: "Continuity") -> None:
        self._app = app
        self._continuity = continuity

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            path = scope["path"].removeprefix(scope.get("root_path", ""))
            if path not in _ALWAYS_ANSWERED:
                await self._continuity.refuse_if_in_doubt()
        await self._app(scope, receive, send)
