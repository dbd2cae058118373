"""Reading a token's claims, which each identity provider names in its own way."""

import re
from typing import Any

import jwt

Claims = dict[str, Any]

MAX_NAME_LENGTH = 100
_CLIENT_CLAIMS = ("azp", "client_id", "cid", "appid")
_NAME_CLAIMS = ("name", "user_metadata.name", "preferred_username", "email", "username")


def unverified(token: str) -> Claims | None:
    """What a token says of itself, or None if it is opaque. Never a reason to let anyone in."""
    try:
        return jwt.decode(token, options={"verify_signature": False}) if token.isascii() else None
    except jwt.PyJWTError:
        return None


def spellings_of(issuer: str) -> list[str]:
    """Each way in which a provider's tokens write this issuer. The first is its address."""
    if issuer.removeprefix("https://") == "accounts.google.com":
        return ["https://accounts.google.com", "accounts.google.com"]
    if pool := re.fullmatch(r"https://(issuer-)?(cognito-idp\.[\w-]+\.amazonaws\.com/.+)", issuer):
        return [issuer, f"https://{'' if pool[1] else 'issuer-'}{pool[2]}"]
    return [issuer]


def strings_at(claims: Claims, path: str) -> list[str]:
    # Some providers name a claim by a URL, whose dots are not a path.
    value: Any = claims
    for step in [path] if path in claims else path.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    return [item for item in (value if isinstance(value, list) else [value]) if type(item) is str]


def clients_of(claims: Claims) -> set[str]:
    """The OAuth client that the token was issued to; several only if its claims disagree."""
    return {client for name in _CLIENT_CLAIMS for client in strings_at(claims, name)}


def issued_to(claims: Claims, allowed: list[str]) -> bool:
    clients = clients_of(claims)
    return bool(clients) and clients.issubset(allowed)


def display_name(claims: Claims) -> str | None:
    for path in _NAME_CLAIMS:
        for text in strings_at(claims, path):
            if name := " ".join(text.split())[:MAX_NAME_LENGTH]:
                # PostgreSQL stores neither NUL nor half of a surrogate pair.
                return name.replace("\0", "?").encode(errors="replace").decode()
    return None


def has_pairwise_subject(claims: Claims) -> bool:
    """Whether the token is Entra ID's. Under a custom domain, the issuer does not show that."""
    return {"oid", "tid"} <= claims.keys() and claims["oid"] != claims.get("sub")


def is_left_out(claims: Claims, path: str) -> bool:
    """Whether the provider found the claim too large to send, as Entra ID may with groups."""
    elsewhere = claims.get("_claim_names")
    is_marked = isinstance(elsewhere, dict) and path in elsewhere
    return not strings_at(claims, path) and (is_marked or bool(claims.get(f"has{path}")))
