"""Files and providers that are wrong, or only unusual."""

from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import jwt
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from handrail.errors import ConfigurationError, Unavailable
from handrail_service.configuration.file import ConfigFile
from handrail_service.configuration.tables.connections import ConnectionTable
from handrail_tools.connections.account import Client, Grant, SignIn
from handrail_tools.connections.commands.store import AccountStore
from handrail_tools.connections.oauth import Refused
from handrail_tools.connections.provider import MAX_ANSWER_BYTES, Provider
from handrail_tools.python_tools.loading import load_tools
from handrail_tools.settings import ToolsSettings

SIGN_IN = SignIn(
    client=Client(client_id="us"), redirect_uri="https://a.test/", code_verifier="v" * 43
)


@pytest.fixture
async def site(serve):
    """Answers each path from `site.pages`, and keeps the forms that it is sent."""

    async def answer(request):
        app.forms.append(form := dict(parse_qsl((await request.body()).decode())))
        page = app.pages.get(request.url.path, Response("<h1>Welcome</h1>"))
        page = page(form) if not isinstance(page, Response | dict) else page
        return JSONResponse(page) if isinstance(page, dict) else page

    app = Starlette(routes=[Route("/{path:path}", answer, methods=["GET", "POST"])])
    app.pages, app.forms, app.url = {}, [], await serve(app)
    return app


async def test_metadata_is_used_only_if_it_is_the_issuers_and_keeps_tokens_private(site):
    issuer, path = f"{site.url}/realm", "/realm/.well-known/openid-configuration"
    good = {
        "issuer": f"{issuer}/",
        "authorization_endpoint": f"{site.url}/authorize?tenant=1",
        "token_endpoint": f"{site.url}/token",
    }
    provider = Provider("mail", ConnectionTable(issuer=issuer), "https://mcp.test/mcp")
    for page, words in (
        (Response(status_code=404), "no metadata"),
        (good | {"issuer": "https://other.test"}, "its issuer is 'https://other.test'"),
        (good | {"token_endpoint": "http://other.test/"}, "token_endpoint .* https://"),
        (good | {"authorization_endpoint": "javascript:alert(1)"}, "authorization_endpoint"),
        (good | {"padding": "x" * MAX_ANSWER_BYTES}, "is over"),
    ):
        site.pages[path] = page
        with pytest.raises(Unavailable, match=words):
            await provider.authorize_url(SIGN_IN, "s")

    site.pages[path] = good
    query = dict(parse_qsl(urlsplit(await provider.authorize_url(SIGN_IN, "s")).query))
    assert (query["tenant"], query["resource"]) == ("1", "https://mcp.test/mcp")
    plain = ConnectionTable(issuer=issuer, authorize_params={"resource": ""})
    assert "resource" not in await Provider("mail", plain, site.url).authorize_url(SIGN_IN, "s")
    with pytest.raises(Unavailable, match="needs a `client_id`"):
        await provider.register("https://a.test/")


async def test_a_token_endpoint_is_understood_or_blamed_without_quoting_it(site):
    urls = {"authorize_url": f"{site.url}/authorize", "token_url": f"{site.url}/token"}
    provider = Provider("mail", ConnectionTable(**urls, client_id="us", client_secret="ours"), None)

    # Some want the secret in the form, refuse with 200, and give numbers as text.
    granted = {"access_token": "token-1", "refresh_token": "again", "expires_in": "3600"}
    site.pages["/token"] = lambda form: granted if "client_secret" in form else {"error": "who"}
    grant, client = await provider.redeem(SIGN_IN, "code")
    assert (grant.expires_in, grant.renew_in) == (3600, 3540)
    tokens = grant.tokens(client)
    assert (await provider.refresh(tokens)).access_token == "token-1"
    assert await provider.revoke(tokens) is False

    for page, kind, words in (
        ({"error": "bad_refresh_token", "error_description": "token-1"}, Refused, "bad_refresh"),
        ({"error": "token-1 is wrong"}, Refused, "no"),
        (JSONResponse({"status": "BAD_REFRESH_TOKEN"}, 400), Refused, "no"),
        (Response("token-1", 401), Refused, "invalid_client"),
        (JSONResponse({"error": "invalid_grant"}, 429), Unavailable, "429"),
        ({"error": "temporarily_unavailable"}, Unavailable, "temporarily"),
        ({"access_token": "token-1\r\nHost: other"}, Unavailable, "access_token"),
        ({"token": "token-1"}, Unavailable, "access_token"),
        (Response("access_token=token-1"), Unavailable, "not OAuth"),
        (Response(status_code=307, headers={"Location": "/other"}), Unavailable, "307"),
    ):
        site.pages["/token"] = page
        with pytest.raises(kind, match=words) as raised:
            await provider.refresh(tokens)
        assert "token-1" not in f"{raised.value} {tokens!r} {grant}"


@pytest.mark.parametrize(
    "claims, label",
    [
        ({"email": "a@b.test", "sub": "7"}, "a@b.test"),
        ({"email": "boss@b.test", "email_verified": False, "sub": "7"}, "7"),
        ({"email": "a\0b", "preferred_username": ["x"]}, None),
    ],
)
def test_an_account_is_named_by_what_its_provider_vouches_for(claims, label):
    assert Grant(access_token="a", id_token=jwt.encode(claims, "k" * 32)).label() == label


@pytest.mark.parametrize(
    "table, key, words",
    [
        ('mail]\nissuer = "https://id.test"', "", "needs HANDRAIL_CONNECTIONS_KEY"),
        ('mail]\nissuer = "http://id.test"', "k" * 32, "must start with https://"),
        ('"a/b"]\nissuer = "https://id.test"', "k" * 32, "a name is"),
        ('mail]\nissuer = "https://id.test"\nauthorize_params.state = "1"', "k" * 32, "`state`"),
    ],
)
def test_a_table_that_cannot_work_stops_the_start(table, key, words):
    Path("handrail.toml").write_text(f"[connection.{table}")
    settings = ToolsSettings.model_construct(connections_key=[key] if key else [])
    with pytest.raises(ConfigurationError, match=words):
        AccountStore(ConfigFile.read(None), settings, None, {})


async def test_a_tool_needs_its_connections_table(shop):
    source = "from handrail.tools import tool\n@tool(connection='mial')\ndef send(): pass"
    Path("misspelt_connection.py").write_text(source)
    with pytest.raises(ConfigurationError, match=r"send needs a table \[connection.mial\]"):
        await shop.start('tools = ["misspelt_connection.py"]')
    with pytest.raises(ConfigurationError, match=r"\[connection.mial\]"):
        load_tools(ConfigFile.read(None))
