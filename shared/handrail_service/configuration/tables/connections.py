"""The table of a service at which each user has an account of their own."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from handrail.loopback import is_loopback
from handrail_service.configuration.settings import url_of
from handrail_service.configuration.tables.base import Expanded, Section

_SET_BY_US = {
    *("client_id", "response_type", "response_mode", "redirect_uri", "scope", "state", "uri"),
    *("code_challenge", "code_challenge_method"),
}


def check_private(url: str) -> str:
    """Codes and tokens pass through every address of a provider."""
    parts = urlsplit(url)
    if "@" in parts.netloc or "\\" in parts.netloc or parts.fragment or not parts.hostname:
        raise ValueError("must have a host, and no user name or #")
    if parts.scheme != "https" and not (parts.scheme == "http" and is_loopback(url)):
        raise ValueError("must start with https://, unless it is a loopback address")
    return url


def _each_alone(scopes: list[str]) -> list[str]:
    return [word for scope in scopes for word in scope.split()]


def _none_of_ours(parameters: dict[str, str]) -> dict[str, str]:
    if ours := sorted(parameters.keys() & _SET_BY_US):
        raise ValueError(f"Handrail sets `{ours[0]}` itself")
    return parameters


Address = Annotated[Expanded, url_of("https", "http"), AfterValidator(check_private)]


class ConnectionTable(Section):
    issuer: Address | None = None
    authorize_url: Address | None = None
    token_url: Address | None = None
    revoke_url: Address | None = None
    client_id: Annotated[Expanded, Field(min_length=1)] | None = None
    client_secret: Expanded | None = None
    scopes: Annotated[list[str], AfterValidator(_each_alone)] = []
    authorize_params: Annotated[dict[str, Expanded], AfterValidator(_none_of_ours)] = {}

    @model_validator(mode="after")
    def _one_way_to_find_the_provider(self) -> Self:
        if self.issuer and (self.authorize_url or self.token_url):
            raise ValueError("give `issuer`, or `authorize_url` and `token_url`, but not both")
        if not (self.issuer or (self.authorize_url and self.token_url)):
            raise ValueError("it needs `issuer`, or `authorize_url` and `token_url`")
        if not self.client_id and (self.client_secret or not self.issuer):
            raise ValueError("it needs `client_id`")
        return self
