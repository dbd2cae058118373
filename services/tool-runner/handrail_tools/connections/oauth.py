"""What an OAuth provider says, other than tokens: its metadata, and its refusals."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel

from handrail_service.configuration.tables.connections import check_private
from handrail_tools.connections.account import Client

# Found in the standard's codes, and in providers' own, such as Slack's `ratelimited`.
_PASSING = re.compile("unavailable|(server|internal|fatal)_error|slow_down|rate_?limit|timeout")
# The standard's word, and GitHub's and Slack's.
_GRANT_IS_GONE = ("invalid_grant", "bad_refresh_token", "invalid_refresh_token", "token_revoked")

_Address = Annotated[str, AfterValidator(check_private)]


class Refused(Exception):
    """The provider said no. Only its code is kept, since its own words may quote a token."""

    def __init__(self, code: object) -> None:
        self.code = code if isinstance(code, str) and re.fullmatch("[a-z_]{1,40}", code) else "no"
        super().__init__(self.code)

    @property
    def is_of_grant(self) -> bool:
        return self.code in _GRANT_IS_GONE

    @property
    def is_passing(self) -> bool:
        return bool(_PASSING.search(self.code))

    @property
    def is_of_client(self) -> bool:
        """Such as `invalid_client`, or GitHub's `incorrect_client_credentials`."""
        return "client" in self.code


class Endpoints(BaseModel, hide_input_in_errors=True):
    issuer: str | None = None
    authorization_endpoint: _Address
    token_endpoint: _Address
    revocation_endpoint: _Address | None = None
    registration_endpoint: _Address | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None


class Registration(Client):
    client_secret_expires_at: float | None = None


def metadata_urls(issuer: str) -> list[str]:
    """Where RFC 8414 and OpenID Connect put it, in the order that MCP asks for."""
    scheme, host, path, *_ = urlsplit(issuer)
    kinds = ("oauth-authorization-server", "openid-configuration")
    inserted = [f"{scheme}://{host}/.well-known/{kind}{path}" for kind in kinds]
    return list(dict.fromkeys([*inserted, f"{issuer}/.well-known/openid-configuration"]))
