"""One connection's OAuth provider, spoken to through Authlib: code flow with PKCE."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import AsyncOAuth2Client
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from pydantic import ValidationError

from handrail import jsontext
from handrail.errors import Unavailable, describe
from handrail.loopback import is_loopback
from handrail.proxies import http_client, tls_context
from handrail_service.configuration.tables.connections import ConnectionTable
from handrail_tools.connections.account import Client, Grant, SignIn, Tokens
from handrail_tools.connections.oauth import Endpoints, Refused, Registration, metadata_urls

TIMEOUT = 8.0
# Longer, since an answer that we do not wait for may hold the only refresh token that works.
SECONDS_TO_RENEW = 30.0
MAX_ANSWER_BYTES = 256 * 1024
SECONDS_TO_KEEP_ENDPOINTS = 3600.0
_BASIC, _POST, _PUBLIC = "client_secret_basic", "client_secret_post", "none"


class Provider:
    """Each request raises `Refused` or `Unavailable`."""

    def __init__(self, name: str, table: ConnectionTable, resource: str | None) -> None:
        self.name, self.table = name, table
        self.host = urlsplit(table.issuer or table.authorize_url or "").netloc
        resource = table.authorize_params.get("resource", resource)
        self._audience: dict[str, Any] = {"resource": resource} if resource else {}
        self.terms = jsontext.digest(
            [(table.issuer or table.token_url or "").rstrip("/"), table.client_id, resource]
        )
        """Who issues its tokens, to whom and for what. Under other terms they are never used."""
        self._endpoints: Endpoints | None = None
        self._ask_again_at = 0.0

    def unavailable(self, cause: str) -> Unavailable:
        return Unavailable(f"The provider of the connection {self.name}", cause)

    async def authorize_url(self, sign_in: SignIn, state: str) -> str:
        # OpenID Connect ignores that scope unless the user is asked.
        asks = {"prompt": "consent"} if "offline_access" in self.table.scopes else {}
        more = asks | self._audience | self.table.authorize_params
        return str(
            prepare_grant_uri(
                (await self._find_endpoints()).authorization_endpoint,
                sign_in.client.client_id,
                "code",
                sign_in.redirect_uri,
                self.table.scopes,
                state,
                code_challenge=create_s256_code_challenge(sign_in.code_verifier),
                code_challenge_method="S256",
                **{name: value for name, value in more.items() if value},
            )
        )

    async def register(self, redirect_uri: str) -> Registration:
        endpoints = await self._find_endpoints()
        if not (url := endpoints.registration_endpoint):
            raise self.unavailable("it lets no client register itself, so it needs a `client_id`")
        offered = endpoints.token_endpoint_auth_methods_supported or [_BASIC]
        method = next((each for each in (_POST, _BASIC) if each in offered), _PUBLIC)
        wanted: dict[str, Any] = {
            "client_name": "Handrail",
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        }
        if self.table.scopes:
            wanted["scope"] = " ".join(self.table.scopes)
        async with self._asking(), http_client(url, **_http_options()) as http:
            answer = await http.post(url, json=wanted)
            if not answer.is_success:
                raise Refused(dict(answer.json()).get("error"))
            return Registration.model_validate(wanted | answer.json())

    async def redeem(self, sign_in: SignIn, code: str) -> tuple[Grant, Client]:
        """Also gives the client, with the way of sending its secret that the provider took."""
        form = {"code": code} | sign_in.model_dump(include={"redirect_uri", "code_verifier"})
        *guesses, last = await self._with_each_auth_method(sign_in.client)
        for client in guesses:
            try:
                return await self._grant(client, "authorization_code", form), client
            except Refused as refusal:
                if refusal.is_of_grant:
                    raise
        return await self._grant(last, "authorization_code", form), last

    async def refresh(self, tokens: Tokens) -> Grant:
        form = {"refresh_token": tokens.refresh_token}
        return await self._grant(tokens.client, "refresh_token", form, SECONDS_TO_RENEW)

    async def revoke(self, tokens: Tokens) -> bool:
        """Whether the provider confirmed it. This never raises."""
        with suppress(Unavailable, Refused):
            if url := self.table.revoke_url or (await self._find_endpoints()).revocation_endpoint:
                held = tokens.model_dump(include={"access_token", "refresh_token"})
                async with self._asking(), self._oauth_client(tokens.client, url) as oauth:
                    # Some providers end a grant with either token, and then refuse the other.
                    first, *_ = [
                        await oauth.revoke_token(url, held[kind], kind)
                        for kind in ("refresh_token", "access_token")
                        if held[kind]
                    ]
                    return bool(first.is_success)
        return False

    async def _with_each_auth_method(self, client: Client) -> list[Client]:
        if client.token_endpoint_auth_method or not self.table.client_secret:
            return [client]
        offered = (await self._find_endpoints()).token_endpoint_auth_methods_supported or ()
        methods = [each for each in (_BASIC, _POST) if each in offered] or [_BASIC, _POST]
        return [client.model_copy(update={"token_endpoint_auth_method": way}) for way in methods]

    async def _grant(
        self, client: Client, grant_type: str, form: dict[str, Any], seconds: float = TIMEOUT
    ) -> Grant:
        url = (await self._find_endpoints()).token_endpoint
        async with self._asking(seconds), self._oauth_client(client, url) as oauth:
            oauth.register_compliance_hook("access_token_response", _refuse_if_bad_request)
            answer = await oauth.fetch_token(url, grant_type=grant_type, **form, **self._audience)
            return Grant.model_validate(answer)

    def _oauth_client(self, client: Client, url: str) -> AsyncOAuth2Client:
        # The file's secret is never stored, so that it can be changed.
        secret = self.table.client_secret if self.table.client_id else client.client_secret
        method = (client.token_endpoint_auth_method or _BASIC) if secret else _PUBLIC
        network: dict[str, Any] = {"verify": tls_context(), "trust_env": not is_loopback(url)}
        return AsyncOAuth2Client(
            client.client_id, secret, method, method, **network, **_http_options()
        )

    async def _find_endpoints(self) -> Endpoints:
        table = self.table
        if not table.issuer:
            urls = {
                "authorization_endpoint": table.authorize_url,
                "token_endpoint": table.token_url,
            }
            return Endpoints.model_validate(urls)
        if not self._endpoints or time.monotonic() > self._ask_again_at:
            self._endpoints = await self._discover(table.issuer.rstrip("/"))
            self._ask_again_at = time.monotonic() + SECONDS_TO_KEEP_ENDPOINTS
        return self._endpoints

    async def _discover(self, issuer: str) -> Endpoints:
        async with self._asking(), http_client(issuer, **_http_options()) as http:
            for url in metadata_urls(issuer):
                answer = await http.get(url)
                # Some sites answer every address with their home page.
                if answer.is_success and answer.text.lstrip().startswith("{"):
                    return self._checked(Endpoints.model_validate_json(answer.content), issuer)
        raise self.unavailable("it has no metadata, so it needs `authorize_url` and `token_url`")

    def _checked(self, found: Endpoints, issuer: str) -> Endpoints:
        if (found.issuer or "").rstrip("/") != issuer:
            raise self.unavailable(f"it says that its issuer is {str(found.issuer)[:200]!r}")
        urls = [url for name, url in found if url and name.endswith("_endpoint")]
        if any(map(is_loopback, urls)) and not is_loopback(issuer):
            raise self.unavailable("its metadata names a loopback address")
        return found

    @asynccontextmanager
    async def _asking(self, seconds: float = TIMEOUT) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except AuthlibBaseError as error:
            refusal = Refused(error.error)
            raise self.unavailable(refusal.code) if refusal.is_passing else refusal from None
        except httpx2.HTTPStatusError as error:
            if error.response.status_code == 401:
                raise Refused("invalid_client") from None
            raise self.unavailable(f"it answered {error.response.status_code}") from None
        except TimeoutError:
            raise self.unavailable(f"it did not answer within {seconds:g} s") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise self.unavailable(describe(error)) from None
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "answer"
            raise self.unavailable(f"its {where} cannot be used: {fault['msg']}") from None
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            # The error's own text may quote a token.
            raise self.unavailable("its answer is not OAuth") from None


def _http_options() -> dict[str, Any]:
    return {
        "timeout": SECONDS_TO_RENEW,
        "headers": {"Accept": "application/json", "Accept-Encoding": "identity"},
        "event_hooks": {"response": [_screen]},
    }


def _refuse_if_bad_request(response: httpx2.Response) -> httpx2.Response:
    """Authlib knows a refusal only by its `error`, which some providers leave out."""
    if response.status_code == 400 and '"error"' not in response.text:
        raise Refused(None)
    return response


async def _screen(response: httpx2.Response) -> None:
    # Authlib would take the body of such an answer for a refusal, which can end a connection.
    if response.status_code in (408, 429) or response.is_server_error:
        response.raise_for_status()
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._stream:
            if (size := size + len(piece)) > MAX_ANSWER_BYTES:
                raise httpx2.DecodingError(f"its answer is over {MAX_ANSWER_BYTES} bytes")
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()
