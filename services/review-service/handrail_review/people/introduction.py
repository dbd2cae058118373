"""What a sign-in says of a person."""

import re
from typing import NamedTuple

from handrail_service.identity.callers import Caller
from handrail_service.identity.claims import Claims, display_name

MAX_ADDRESS_LENGTH = 254
# One bare address, so that no claim can add a recipient or a header.
_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+")
# Entra ID sends `xms_edov` in place of `email_verified`.
_VERIFIED = ("email_verified", "xms_edov")


class Introduction(NamedTuple):
    user_id: str
    name: str | None
    email: str | None
    tells_of_email: bool
    """A token that names no address, as a renewed one may not, leaves the known one."""
    groups: list[str] | None
    """None if the provider left them out."""
    issued_at: float | None


def introduction_of(caller: Caller, token: Claims, id_token: Claims) -> Introduction:
    """Both tokens have been verified. Many providers put name and address only in the second."""
    assert caller.user_id is not None
    issued_at = token.get("iat")
    return Introduction(
        caller.user_id,
        display_name(id_token) or caller.name,
        _verified_address(id_token) or _verified_address(token),
        "email" in token or "email" in id_token,
        None if caller.groups_left_out else sorted(caller.groups),
        issued_at if isinstance(issued_at, int | float) and 0 < issued_at < 2**33 else None,
    )


def is_address(text: str) -> bool:
    return len(text) <= MAX_ADDRESS_LENGTH and "=?" not in text and bool(_ADDRESS.fullmatch(text))


def _verified_address(claims: Claims) -> str | None:
    address = claims.get("email")
    # Cognito sends the flag as a string.
    is_verified = any(claims.get(name) in (True, "true") for name in _VERIFIED)
    if is_verified and isinstance(address, str) and is_address(address.strip()):
        return address.strip()
    return None
