"""Who is calling."""

import hmac
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from functools import partial

import jwt

from handrail.errors import ApiError, Unavailable
from handrail.models import Key
from handrail.models.agents import KEY_PATTERN, KEY_PREFIX
from handrail.models.base import check_id, is_anonymous_id, is_id
from handrail_service.configuration import providers
from handrail_service.configuration.settings import IdentitySettings
from handrail_service.identity.claims import (
    Claims,
    clients_of,
    display_name,
    has_pairwise_subject,
    is_left_out,
    issued_to,
    spellings_of,
    strings_at,
)
from handrail_service.identity.jwks import KeySet
from handrail_service.identity.key_cache import KeyCache

MAX_CACHED_TOKENS = 4096
# Short, so that withdrawing a signing key soon withdraws its tokens too.
SECONDS_CACHED = 5.0
# How far a provider's clock may run ahead of ours.
MAX_SECONDS_EARLY = 60


class Kind(Flag):
    """A caller has one kind; a route allows several."""

    ANONYMOUS = auto()
    MEMBER = auto()
    ADMIN = auto()
    SERVICE = auto()
    AGENT = auto()
    AUDITOR = auto()
    PROGRAM = SERVICE | AGENT
    OVERSEER = ADMIN | AUDITOR
    """Those who read everything. An auditor can do no more than a member."""
    USER = MEMBER | OVERSEER
    ANYONE = ANONYMOUS | USER | PROGRAM


@dataclass(frozen=True, slots=True)
class Caller:
    kind: Kind
    user_id: str | None = None
    """Set for users, and for anonymous callers who have a token."""
    groups: frozenset[str] = frozenset()
    expires_at: float | None = None
    may_decide: bool = False
    """Whether this is a reviewer's token, which no agent has a use for."""
    has_review_audience: bool = False
    """Whether the token has the review audience, or is from a review client."""
    key: Key | None = None
    """Set for an agent."""
    while_valid: Callable[[], AbstractAsyncContextManager[None]] = field(
        default=nullcontext, repr=False, compare=False
    )
    """Gives a block that ends in a 401 as soon as the caller's key is revoked."""
    name: str | None = None
    """For showing only: people can often choose their own."""
    groups_left_out: bool = False
    """Whether the provider found the user's groups too many to put in the token."""

    @property
    def party(self) -> str:
        """Whose share of the service its work counts against. All anonymous callers share one."""
        if self.key:
            return f"agent:{self.key.agent}"
        return f"user:{self.user_id}" if self.is_user else str(self.kind.name)

    def party_for(self, user_id: str | None) -> str:
        """The service key acts for everyone, so its work counts against the user that it names."""
        return f"user:{user_id}" if user_id and self.kind is Kind.SERVICE else self.party

    @property
    def is_user(self) -> bool:
        return self.kind in Kind.USER


class Refusal(Enum):
    """Why there is no caller. The values are the codes of the 401."""

    MISSING_TOKEN = "missing_token"
    MISSING_SUBJECT = "missing_subject"
    INVALID_TOKEN = "invalid_token"


class Unauthenticated(ApiError):
    def __init__(self, refusal: Refusal, detail: str) -> None:
        super().__init__(401, refusal.value, detail, {"WWW-Authenticate": "Bearer"})
        self.refusal = refusal


def check_may_decide(caller: Caller, what: str) -> None:
    if not caller.may_decide:
        raise ApiError(
            403,
            "forbidden",
            f"{what} needs a reviewer's token: one with the review audience or from a review "
            "client, as the inbox has and `handrail token --for-reviews` makes",
        )


class Authenticator:
    def __init__(self, settings: IdentitySettings, keys: KeyCache | None = None) -> None:
        self._agent_keys = keys
        self._settings = settings
        self._service_keys = [key.encode() for key in settings.service_key]
        self._audiences = [a for a in (settings.jwt_audience, settings.review_audience) if a]
        self._issuers = spellings_of(settings.jwt_issuer) if settings.jwt_issuer else None
        self._signing_keys = (
            KeySet(settings.jwks_url, settings.jwks_max_age) if settings.jwks_url else None
        )
        self._verified: dict[tuple[str, str | None], tuple[Caller, float]] = {}
        self._difference = ""

    def compare_with(self, review_service: Mapping[str, str]) -> None:
        """While `who_decides` differs, users' tokens are refused: one might both act and decide."""
        self._difference = "; ".join(
            f"{name} is {ours!r} here, and {review_service[name]!r} in the review service"
            for name, ours in self._settings.who_decides.items()
            if review_service.get(name, ours) != ours
        )

    def check_agreement(self) -> None:
        if self._difference:
            raise Unavailable("Signing in", self._difference)

    async def check(self) -> None:
        if self._signing_keys:
            await self._signing_keys.check()

    async def from_header(self, authorization: str | None, resource: str | None = None) -> Caller:
        """The caller of an HTTP request. No header is anonymous; a bad one never is."""
        if authorization is None:
            return Caller(Kind.ANONYMOUS)
        scheme, _, token = authorization.partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer":
            raise _invalid("the Authorization header must be `Bearer <token>`")
        if any(hmac.compare_digest(token.encode(), key) for key in self._service_keys):
            return Caller(Kind.SERVICE)
        if self._agent_keys and token.startswith(KEY_PREFIX):
            if not KEY_PATTERN.fullmatch(token):
                raise _invalid("it starts like an agent's key, but is cut short or garbled")
            while_valid = partial(self._agent_keys.while_in_force, token)
            return Caller(
                Kind.AGENT, key=await self._agent_keys.find(token), while_valid=while_valid
            )
        return await self.from_token(token, resource)

    async def from_token(self, token: str, resource: str | None = None) -> Caller:
        """The caller that a user's JWT names. `resource` is one more audience to accept."""
        self.check_agreement()
        now = time.time()
        if (cached := self._verified.get((token, resource))) and now < cached[1]:
            return cached[0]
        claims = await self._verify(token)
        self._check_recipient(claims, resource)
        caller = self._caller(claims)
        if len(self._verified) >= MAX_CACHED_TOKENS:
            self._verified.clear()
        self._verified[token, resource] = caller, min(now + SECONDS_CACHED, claims["exp"])
        return caller

    async def _verify(self, token: str) -> Claims:
        if not token.isascii() or token.count(".") != 2:
            raise _invalid("it is not a JWT")
        try:
            key: jwt.PyJWK | str | None = self._settings.jwt_secret
            if self._signing_keys:
                key = await self._signing_keys.find(jwt.get_unverified_header(token).get("kid"))
            if key is None:
                raise _invalid("its signing key is not one of the provider's")
            claims = jwt.decode(
                token,
                key,
                algorithms=["HS256" if isinstance(key, str) else key.algorithm_name],
                issuer=self._issuers,
                leeway=MAX_SECONDS_EARLY,
                options={"require": ["exp"], "verify_iat": False, "verify_aud": False},
            )
            claims["exp"] = float(claims["exp"])
        except jwt.ImmatureSignatureError:
            raise _invalid("it is not yet valid; check this server's clock") from None
        except (jwt.PyJWTError, OverflowError, TypeError) as error:
            raise _invalid(str(error)) from None
        # PyJWT gives `exp` the leeway too, but only a token's start should have it.
        if claims["exp"] <= time.time():
            raise _invalid("Signature has expired")
        return claims

    def _check_recipient(self, claims: Claims, resource: str | None) -> None:
        """Refuse a token that the provider issued for some other application."""
        if listed := self._settings.jwt_clients:
            if not issued_to(claims, listed + self._settings.review_clients):
                raise _invalid("its client is not in HANDRAIL_JWT_CLIENTS")
            if "aud" not in claims:
                return
        if "aud" not in claims:
            raise _invalid('it has no "aud" claim, so its client must be in HANDRAIL_JWT_CLIENTS')
        if {*self._audiences, resource}.isdisjoint(strings_at(claims, "aud")):
            raise _invalid("its audience is not HANDRAIL_JWT_AUDIENCE")

    def _caller(self, claims: Claims) -> Caller:
        settings = self._settings
        names = strings_at(claims, settings.jwt_user_claim)
        if not claims.get("sub") or not names:
            missing = settings.jwt_user_claim if claims.get("sub") else "sub"
            raise Unauthenticated(Refusal.MISSING_SUBJECT, f"The token has no `{missing}` claim")
        if len(names) > 1:
            raise _invalid(f"its `{settings.jwt_user_claim}` claim names several users")
        if settings.jwt_user_claim == "sub" and has_pairwise_subject(claims):
            raise _invalid(providers.PAIRWISE_SUBJECT)
        try:
            user_id = check_id(names[0])
        except ValueError as error:
            raise _invalid(f"its user is not a valid id. {error}") from None

        has_audience = settings.review_audience in strings_at(claims, "aud")
        for_reviews = has_audience or not clients_of(claims).isdisjoint(settings.review_clients)
        if claims.get("is_anonymous") or is_anonymous_id(claims["sub"]) or is_anonymous_id(user_id):
            return Caller(
                Kind.ANONYMOUS, user_id, expires_at=claims["exp"], has_review_audience=for_reviews
            )
        return Caller(
            self._kind_of(user_id, strings_at(claims, settings.jwt_role_claim)),
            user_id,
            frozenset(filter(is_id, strings_at(claims, settings.jwt_groups_claim))),
            expires_at=claims["exp"],
            may_decide=(has_audience or settings.review_audience is None)
            and (issued_to(claims, settings.review_clients) or not settings.review_clients),
            has_review_audience=for_reviews,
            name=display_name(claims),
            groups_left_out=is_left_out(claims, settings.jwt_groups_claim),
        )

    def _kind_of(self, user_id: str, roles: Collection[str]) -> Kind:
        if "admin" in roles or user_id in self._settings.admins:
            return Kind.ADMIN
        return Kind.AUDITOR if self._settings.auditor_role in roles else Kind.MEMBER


def _invalid(cause: str) -> Unauthenticated:
    return Unauthenticated(Refusal.INVALID_TOKEN, f"Invalid token: {cause}")
