"""The OpenID Connect provider, spoken to through Authlib: code flow with PKCE."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import parse_qsl

import httpx2
import structlog
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from pydantic import BaseModel
from starlette.datastructures import URL

from handrail import proxies
from handrail.errors import HandrailError, Unavailable, describe
from handrail_review.inbox.commands import Tokens
from handrail_review.settings import InboxSettings
from handrail_service.identity.claims import spellings_of

# Renewing holds a row lock, and the database ends a transaction that idles for 15 s.
TIMEOUT = 8.0
_PASSING = ("temporarily_unavailable", "server_error", "slow_down")

log = structlog.get_logger()


class Refused(HandrailError):
    """Signing in failed, for a reason that the person may read."""


class BegunSignIn(BaseModel):
    """What a browser must bring back from the provider."""

    state: str
    nonce: str
    code_verifier: str
    next: str


class Provider:
    def __init__(self, settings: InboxSettings, needs_email: bool = False) -> None:
        scopes = ["openid", *settings.oidc_scope.split(), *(["email"] if needs_email else [])]
        self._home = f"{(settings.public_url or '').rstrip('/')}/"
        self._callback = f"{self._home}auth/callback"
        self._parameters = dict(parse_qsl(settings.oidc_parameters))
        issuer = spellings_of(settings.jwt_issuer or "")[0]
        well_known = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
        proxies.exempt_loopback()
        self._client = OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret,
            server_metadata_url=settings.oidc_discovery_url or well_known,
            client_kwargs={
                "scope": " ".join(dict.fromkeys(scopes)),
                "code_challenge_method": "S256",
                # Loading certificates reads files, so it happens here and not during a request.
                "verify": httpx2.create_ssl_context(),
                "event_hooks": {"response": [_raise_if_busy]},
            },
        )

    async def begin(self, next: str) -> tuple[str, BegunSignIn]:
        """Where to send the browser, and what it must keep meanwhile."""
        async with _asking():
            begun = await self._client.create_authorization_url(self._callback, **self._parameters)
        return begun["url"], BegunSignIn(**begun, next=next)

    async def finish(self, code: str, attempt: BegunSignIn) -> Tokens:
        async with _asking():
            answer = await self._client.fetch_access_token(
                self._callback, code=code, code_verifier=attempt.code_verifier
            )
            issuer = (await self._client.load_server_metadata())["issuer"]
            wanted: dict[str, Any] = {"iss": {"values": spellings_of(issuer)}}
            if not await self._client.parse_id_token(answer, attempt.nonce, claims_options=wanted):
                raise Refused("The provider sent no ID token")
            return Tokens.model_validate(answer)

    async def refresh(self, tokens: Tokens) -> Tokens:
        async with _asking():
            answer = await self._client.fetch_access_token(
                grant_type="refresh_token", refresh_token=tokens.refresh_token
            )
            return Tokens.model_validate(tokens.model_dump() | answer)

    async def sign_out_url(self, tokens: Tokens) -> str | None:
        """Where the browser ends its session with the provider, if the provider offers that."""
        # A token that can decide must stay out of the browser's history.
        hint = None if tokens.id_token == tokens.bearer else tokens.id_token
        try:
            async with _asking():
                if "end_session_endpoint" in await self._client.load_server_metadata():
                    leave = await self._client.create_logout_url(
                        self._home, hint, client_id=self._client.client_id
                    )
                    # Cognito's name for the way back. Other providers ignore it.
                    return str(URL(leave["url"]).include_query_params(logout_uri=self._home))
        except HandrailError as error:
            log.warning("provider_sign_out_skipped", cause=str(error))
        return None


async def _raise_if_busy(response: httpx2.Response) -> None:
    """Authlib would take the body of such an answer for a refusal, which ends a session."""
    if response.status_code in (408, 429):
        response.raise_for_status()


@asynccontextmanager
async def _asking() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(TIMEOUT):
            yield
    except AuthlibBaseError as error:
        if error.error in _PASSING:
            raise Unavailable("The sign-in provider", error.error) from None
        raise Refused(f"The provider refused: {error.description or error.error}") from None
    except (httpx2.HTTPError, TimeoutError) as error:
        raise Unavailable("The sign-in provider", describe(error)) from None
    except (ValueError, RuntimeError):
        # The error's own text may quote a token.
        raise Unavailable("The sign-in provider", "its answer is not OpenID Connect") from None
