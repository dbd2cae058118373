"""Signing user tokens with the shared secret."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import jwt

from handrail.errors import ConfigurationError
from handrail.models.base import LONGEST_SECONDS, checked_id
from handrail_service.configuration.settings import IdentitySettings, parse_duration

LINK_HOURS = 24


def lifetime(text: str) -> float:
    """The type of an option such as `--ttl 90d` or `--ttl "90 days"`."""
    seconds: float = parse_duration(text)
    if not 1 <= seconds <= LONGEST_SECONDS:
        raise ValueError("must be between one second and ten years")
    return seconds


def mint_token(
    settings: IdentitySettings,
    user_id: str,
    *,
    groups: Sequence[str] = (),
    admin: bool = False,
    auditor: bool = False,
    ttl: float = 3600,
    for_reviews: bool = False,
    name: str | None = None,
    email: str | None = None,
) -> str:
    """A token that services with these settings accept; `for_reviews` lets it decide."""
    if settings.jwt_secret is None:
        raise ConfigurationError(
            "Tokens come from your identity provider where HANDRAIL_JWT_SECRET is not set"
        )
    for each in (user_id, *groups):
        checked_id(repr(each), each)
    claims: dict[str, Any] = {
        "sub": user_id,
        "aud": (for_reviews and settings.review_audience) or settings.jwt_audience,
        "iat": int(time.time()),
        "exp": int(time.time() + ttl),
    }
    if settings.jwt_issuer:
        claims["iss"] = settings.jwt_issuer
    if clients := (for_reviews and settings.review_clients) or settings.jwt_clients:
        claims["azp"] = clients[0]
    if name:
        claims["name"] = name
    if email:
        claims |= {"email": email, "email_verified": True}
    _put(claims, settings.jwt_user_claim, user_id)
    if groups:
        _put(claims, settings.jwt_groups_claim, list(groups))
    if admin:
        _put(claims, settings.jwt_role_claim, "admin")
    elif auditor:
        if settings.auditor_role is None:
            raise ConfigurationError(
                "Nobody is an auditor until HANDRAIL_AUDITOR_ROLE is set, here and in the services"
            )
        _put(claims, settings.jwt_role_claim, settings.auditor_role)
    return jwt.encode(claims, settings.jwt_secret, algorithm="HS256")


def inbox_link(
    variables: Mapping[str, str], user_id: str, *, groups: Sequence[str] = (), admin: bool = False
) -> str:
    """The inbox's address. With the shared secret, it also signs that user in."""
    home = variables["HANDRAIL_PUBLIC_URL"].rstrip("/") + "/"
    settings = IdentitySettings.from_environment(variables)
    if settings.jwt_secret is None:
        return home
    ttl = LINK_HOURS * 3600
    token = mint_token(settings, user_id, groups=groups, admin=admin, ttl=ttl, for_reviews=True)
    return f"{home}#token={token}"


def _put(claims: dict[str, Any], path: str, value: Any) -> None:
    *parents, name = path.split(".")
    for parent in parents:
        claims = claims.setdefault(parent, {})
    claims[name] = value
