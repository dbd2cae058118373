"""Two providers write one issuer in two ways."""

import pytest

from handrail_service.configuration.settings import IdentitySettings
from handrail_service.identity.callers import Authenticator, Unauthenticated

POOL = "cognito-idp.eu-west-1.amazonaws.com/eu-west-1_A1"


@pytest.mark.parametrize(
    ("spellings", "others"),
    [
        (["https://accounts.google.com", "accounts.google.com"], ["http://accounts.google.com"]),
        ([f"https://{POOL}", f"https://issuer-{POOL}"], [f"https://{POOL}2", POOL]),
        (["https://id.example.org"], ["id.example.org", "https://issuer-id.example.org"]),
    ],
)
async def test_either_spelling_of_an_issuer_is_accepted_and_no_other(
    keys, token, spellings, others
):
    for issuer in spellings:
        settings = keys | {"HANDRAIL_JWT_ISSUER": issuer, "HANDRAIL_JWT_CLIENTS": "app"}
        authenticator = Authenticator(IdentitySettings.from_environment(settings))
        for each in spellings:
            assert (await authenticator.from_token(token(iss=each, azp="app"))).user_id == "alice"
        for each in others:
            with pytest.raises(Unauthenticated, match="issuer"):
                await authenticator.from_token(token(iss=each, azp="app"))
