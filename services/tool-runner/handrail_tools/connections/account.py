"""A user's account at a provider, and what the provider has granted for it."""

from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import jwt
from pydantic import BaseModel, ConfigDict, Field, field_validator

from handrail.models.reviews import ConnectedAccount

SECONDS_TO_SPARE = 60.0
MAX_LABEL_LENGTH = 500
_TEN_YEARS = 10 * 365 * 86400.0

# It goes into a header as it is.
_Token = Annotated[str, Field(pattern=r"^[!-~]+$", max_length=32 * 1024)]


class NotConnected(Exception):
    """The user never connected, has disconnected, or has revoked our access at the provider."""


class ConnectionChanged(Exception):
    """The user has connected again, perhaps to another account."""


class Account(NamedTuple):
    id: str
    """New each time that the user connects."""
    shown: ConnectedAccount


class Secret(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    def __repr_args__(self) -> list[Any]:
        return []


class Client(Secret):
    """Who we are to a provider."""

    client_id: Annotated[str, Field(min_length=1)]
    client_secret: str | None = None
    token_endpoint_auth_method: str | None = None


class SignIn(Secret):
    """What we must remember while the user is at the provider."""

    client: Client
    redirect_uri: str
    code_verifier: str


class Tokens(Secret):
    client: Client
    """To which they were issued."""
    access_token: _Token
    refresh_token: str | None = None


class Grant(Secret):
    """A token endpoint's answer."""

    access_token: _Token
    refresh_token: str | None = None
    expires_in: float | None = None
    id_token: str | None = None

    @field_validator("expires_in")
    @classmethod
    def _none_if_endless(cls, seconds: float | None) -> float | None:
        return seconds if seconds and 0 < seconds < _TEN_YEARS else None

    @property
    def renew_in(self) -> float | None:
        """Early enough that a call which gets the token has time to use it."""
        return self.expires_in and max(self.expires_in - SECONDS_TO_SPARE, self.expires_in / 2)

    def tokens(self, client: Client, earlier_refresh_token: str | None = None) -> Tokens:
        refresh_token = self.refresh_token or earlier_refresh_token
        return Tokens(client=client, access_token=self.access_token, refresh_token=refresh_token)

    def label(self) -> str | None:
        """The ID token came straight from the provider, so its signature would prove no more."""
        with suppress(jwt.PyJWTError, ValueError, RecursionError):
            claims = jwt.decode(self.id_token or "", options={"verify_signature": False})
            if claims.get("email_verified") in (False, "false"):
                claims.pop("email", None)
            for name in map(claims.get, ("email", "preferred_username", "sub")):
                if isinstance(name, str) and name and name.isprintable():
                    return name[:MAX_LABEL_LENGTH]
        return None
