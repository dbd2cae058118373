from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientInformationFull, OAuthClientMetadata

from handrail.errors import ConfigurationError
from handrail_tools.settings import ToolsSettings
from tests.identity.provider import settings_under
from tests.identity.shapes import Person

ANN = Person("ann", "Ann Lee", ("finance",))
CALLBACK = {"redirect_uris": ["http://127.0.0.1/callback"], "token_endpoint_auth_method": "none"}
TODAY = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "today"}}


class Desktop:
    """What an MCP client keeps, and the browser that it opens."""

    tokens = None

    def __init__(self, http):
        self._http = http

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return OAuthClientInformationFull(client_id="desktop", **CALLBACK)

    async def set_client_info(self, _):
        pass

    async def open_browser(self, url):
        self._back = (await self._http.get(url)).headers["location"]

    async def come_back(self):
        return AuthorizationCodeResult(**dict(parse_qsl(urlsplit(self._back).query)))


@pytest.fixture
async def start(company):
    """Starts a runner with the manual's settings, and gives the address of its /mcp."""
    url = f"{company.tools}/mcp"
    settings = settings_under("Signing in with OAuth", "mcp.md") | {"HANDRAIL_MCP_URL": url}
    await company.start_inbox("Keycloak", **settings)
    company.provider.person = ANN

    async def start(**changes):
        await company.start_tools(**changes)
        return url

    return start


async def test_a_client_signs_in_as_it_connects_and_its_token_is_for_mcp_alone(company, start):
    url = await start()
    for mode in ("legacy", "2026-07-28"):
        desktop = Desktop(company.http)
        oauth = OAuthClientProvider(
            url, OAuthClientMetadata(**CALLBACK), desktop, desktop.open_browser, desktop.come_back
        )
        async with (
            httpx2.AsyncClient(auth=oauth, trust_env=False, verify=False, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            assert "refund" in [tool.name for tool in (await client.list_tools()).tools], mode
        [asked] = company.provider.requests
        assert (asked["scope"], asked["resource"]) == ("handrail", url), mode
        company.provider.requests.clear()

        token = desktop.tokens.access_token
        assert "Monday" in (await company.send(token, "POST", "/mcp", TODAY)).text
        assert (await company.refund(token)).status_code == 401
        review = {"node_exec_id": "any", "digest": None}
        assert (await company.approve(token, review)).status_code == 401


async def test_the_setting_says_who_gets_in(company, start, serve):
    async def call(audience):
        token = audience and company.provider.agents_token(ANN, aud=audience)
        return await company.send(token, "POST", "/mcp", TODAY)

    for sign_in, statuses in {"connect": [401, 200], "call": [200, 200], None: [200, 401]}.items():
        url = await start(HANDRAIL_MCP_SIGN_IN=sign_in)
        assert [(await call(audience)).status_code for audience in (None, url)] == statuses, sign_in
        assert (await call("handrail")).status_code == 200
        challenge = (await call("https://other.example/mcp")).headers["www-authenticate"]
        assert challenge.endswith('/mcp", scope="handrail", error="invalid_token"')
        metadata = f"{company.tools}/.well-known/oauth-protected-resource/mcp"
        assert (await company.http.get(metadata)).json()["scopes_supported"] == ["handrail"]
        await serve.stop(company.tools)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"HANDRAIL_MCP_URL": ""}, "needs HANDRAIL_MCP_URL"),
        ({"HANDRAIL_JWT_ISSUER": ""}, "HANDRAIL_JWT_ISSUER"),
        ({"HANDRAIL_MCP_SCOPE": 'a" b'}, "HANDRAIL_MCP_SCOPE"),
    ],
)
def test_half_a_set_up_stops_start_up(keys, change, cause):
    settings = keys | settings_under("Signing in with OAuth", "mcp.md")
    settings |= {"HANDRAIL_DATABASE_URL": "postgres://h/d", "HANDRAIL_AMQP_URL": "amqp://h"}
    settings |= {"HANDRAIL_JWT_ISSUER": "ours"}
    ToolsSettings.from_environment(settings)
    with pytest.raises(ConfigurationError, match=cause):
        ToolsSettings.from_environment(settings | change)
