"""Signing in and out. The cookie only fetches the page its token; the API never accepts it."""

import base64
import re
import time

import structlog
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from handrail.errors import ApiError, Unavailable
from handrail_review.inbox.commands import Sessions, Tokens
from handrail_review.inbox.routes.cookies import Cookies, refuse_other_sites
from handrail_review.inbox.routes.page import PRIVATE, Page
from handrail_review.inbox.routes.provider import BegunSignIn, Provider, Refused
from handrail_review.settings import InboxSettings
from handrail_service.identity.callers import Authenticator, Caller, Kind, Refusal, Unauthenticated
from handrail_service.web.routes import admit

SECONDS_TO_SIGN_IN = 900
RENEW_SECONDS_BEFORE_EXPIRY = 60
# A path within the inbox. Two slashes, or a backslash, would name another host.
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]{0,1000}")
_OPAQUE = (
    "The provider's access token is not a JWT, and its ID token was refused. Ask for an audience "
    "with HANDRAIL_OIDC_PARAMETERS, or set HANDRAIL_REVIEW_AUDIENCE to the inbox's client id"
)

log = structlog.get_logger()


class SignIn:
    def __init__(
        self,
        settings: InboxSettings,
        authenticator: Authenticator,
        sessions: Sessions,
        page: Page,
        needs_email: bool,
    ) -> None:
        self._settings = settings
        self._authenticator = authenticator
        self._sessions = sessions
        self._page = page
        self._cookies = Cookies(settings)
        self._provider = Provider(settings, needs_email) if settings.oidc_client_id else None

    def routes(self) -> list[BaseRoute]:
        return [
            Route("/auth/login", self.begin),
            Route("/auth/callback", self.finish),
            Route("/api/session", self.read),
            Route("/api/session", self.open_from_link, methods=["POST"]),
            Route("/api/session", self.sign_out, methods=["DELETE"]),
        ]

    async def begin(self, request: Request) -> Response:
        next = _own_path(request.query_params.get("next", "/"))
        try:
            url, attempt = await self._require_provider().begin(next)
        except (Refused, Unavailable) as error:
            return self._failed(error, next)
        response = RedirectResponse(url, 302, PRIVATE)
        kept = base64.urlsafe_b64encode(attempt.model_dump_json().encode()).decode()
        # A cookie for each attempt, so that several tabs can sign in at once.
        self._cookies.set(request, response, f"attempt {attempt.state}", kept, SECONDS_TO_SIGN_IN)
        return response

    async def finish(self, request: Request) -> Response:
        query = request.query_params
        purpose, next = f"attempt {query.get('state')}", "/"
        try:
            attempt = _read_attempt(self._cookies.get(request, purpose), query.get("state"))
            next = _own_path(attempt.next)
            if "code" not in query:
                cause = query.get("error_description") or query.get("error", "it sent no code")
                raise Refused(f"The provider refused: {cause[:300]}")
            tokens = await self._require_provider().finish(query["code"], attempt)
            response: Response = RedirectResponse(self._settings.inbox_prefix + next, 303, PRIVATE)
            await self._open(request, response, tokens)
        except (Refused, Unavailable, ApiError) as error:
            response = self._failed(error, next)
        self._cookies.clear(request, response, purpose)
        return response

    async def open_from_link(self, request: Request) -> Response:
        refuse_other_sites(request)
        if self._provider:
            # A link would let anyone sign a reviewer in as someone else.
            raise ApiError(403, "links_disabled", "Sign-in links are off here; use the button")
        _, _, token = request.headers.get("authorization", "").partition(" ")
        response = Response(status_code=204, headers=PRIVATE)
        await self._open(request, response, Tokens(access_token=token))
        return response

    async def read(self, request: Request) -> Response:
        refuse_other_sites(request)
        key = self._cookies.get(request, "session")
        tokens = await self._sessions.read(key) if key else None
        if tokens and tokens.refresh_token and self._provider:
            tokens = await self._renewed_if_due(key, tokens, self._provider)
        if tokens is None:
            raise Unauthenticated(Refusal.MISSING_TOKEN, "Sign in to the inbox")
        caller = await self._identify(tokens)
        session = {
            "token": tokens.bearer,
            "user_id": caller.user_id,
            "name": caller.name,
            "groups": sorted(caller.groups),
            "groups_left_out": caller.groups_left_out,
            "is_admin": caller.kind is Kind.ADMIN,
            "is_auditor": caller.kind is Kind.AUDITOR,
            "may_decide": caller.may_decide,
            "expires_at": caller.expires_at,
            "now": time.time(),
        }
        return JSONResponse(session, headers=PRIVATE)

    async def sign_out(self, request: Request) -> Response:
        refuse_other_sites(request)
        tokens = await self._sessions.close(self._cookies.get(request, "session"))
        next = await self._provider.sign_out_url(tokens) if tokens and self._provider else None
        response = JSONResponse({"next": next}, headers=PRIVATE)
        self._cookies.clear(request, response, "session")
        return response

    async def _open(self, request: Request, response: Response, tokens: Tokens) -> None:
        caller = await self._identify(tokens)
        await self._sessions.close(self._cookies.get(request, "session"))
        key = await self._sessions.open(caller.user_id or "", tokens)
        await self._sessions.remember(caller, tokens)
        self._cookies.set(request, response, "session", key, self._settings.session_max_age)
        log.info("signed_in", user_id=caller.user_id)

    async def _identify(self, tokens: Tokens) -> Caller:
        """From the token that the API will get, so that one person is never two voters."""
        try:
            caller = await self._authenticator.from_token(tokens.bearer)
        except Unauthenticated as error:
            if tokens.bearer == tokens.access_token:
                raise
            raise Unauthenticated(error.refusal, f"{_OPAQUE} ({error})") from None
        admit(caller, Kind.USER)
        return caller

    async def _renewed_if_due(self, key: str, tokens: Tokens, provider: Provider) -> Tokens | None:
        try:
            seconds_left = ((await self._identify(tokens)).expires_at or 0) - time.time()
        except Unauthenticated:
            seconds_left = 0
        if seconds_left > RENEW_SECONDS_BEFORE_EXPIRY:
            return tokens
        try:
            renewed = await self._sessions.renew(key, tokens, provider.refresh)
        except Refused:
            await self._sessions.close(key)
            return None
        except Unavailable:
            if seconds_left > 0:
                return tokens
            raise
        if renewed:
            await self._sessions.remember(await self._identify(renewed), renewed)
        return renewed

    def _require_provider(self) -> Provider:
        if self._provider is None:
            raise Refused("No provider is set up: HANDRAIL_OIDC_CLIENT_ID is not set")
        return self._provider

    def _failed(self, error: Exception, next: str) -> Response:
        log.warning("sign_in_failed", cause=str(error))
        if isinstance(error, Unavailable):
            return self._page.response(503, problem=f"{error.dependency} is unavailable", next=next)
        return self._page.response(400, problem=str(error), next=next)


def _own_path(path: str) -> str:
    return path if _OWN_PATH.fullmatch(path) else "/"


def _read_attempt(cookie: str, state: str | None) -> BegunSignIn:
    try:
        attempt = BegunSignIn.model_validate_json(base64.urlsafe_b64decode(cookie))
    except ValueError:
        attempt = None
    if attempt is None or attempt.state != state:
        raise Refused("This sign-in took too long, or began in another browser")
    return attempt
