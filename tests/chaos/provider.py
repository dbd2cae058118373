"""An OAuth provider whose access tokens last seconds, and whose refresh tokens work once."""

import asyncio
import secrets
import time

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

SECONDS_A_TOKEN_LASTS = 4
# Room for a second replica to come with the same refresh token.
SECONDS_TO_REFRESH = 0.3


class Provider:
    def __init__(self, journal):
        self.app = Starlette(routes=[Route("/token", self._grant, methods=["POST"])])
        self._note = journal.note
        self._owners, self._used = {}, set()

    def code_for(self, user):
        """What the user's browser would bring back from signing in."""
        return self._issue("code", user)

    async def _grant(self, request):
        form = await request.form()
        given = form.get("refresh_token") or form["code"]
        user, is_used = self._owners[given], given in self._used
        self._used.add(given)
        if "refresh_token" in form:
            self._note("refresh", user=user, token=given)
            await asyncio.sleep(SECONDS_TO_REFRESH)
        if is_used:
            return JSONResponse({"error": "invalid_grant"}, 400)
        tokens = {kind: self._issue(kind, user) for kind in ("access_token", "refresh_token")}
        until = time.time() + SECONDS_A_TOKEN_LASTS
        self._note("issued", user=user, token=tokens["access_token"], until=until)
        return JSONResponse(tokens | {"token_type": "Bearer", "expires_in": SECONDS_A_TOKEN_LASTS})

    def _issue(self, kind, user):
        self._owners[token := f"{kind}-{secrets.token_hex(16)}"] = user
        return token
