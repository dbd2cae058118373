"""A hosted MCP server that signs users in with the official SDK's own authorisation."""

import secrets
import time
from urllib.parse import parse_qsl, urlsplit

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken

from tests.harness import eventually, free_port

FILE = """
[connection.tracker]
issuer = "{url}"

[mcp.tracker]
url = "{url}/mcp"
connection = "tracker"
list_as = "admin"
unreviewed = ["whoami"]
"""


class Issuer:
    """The storage that the SDK leaves to its user. `person` is who is signing in."""

    def __init__(self):
        self.person, self.clients, self.issued = None, {}, {}

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def authorize(self, client, params):
        terms = params.model_dump() | {"scopes": [], "client_id": client.client_id}
        code = secrets.token_urlsafe()
        self.issued[code] = AuthorizationCode(
            **terms, code=code, subject=self.person, expires_at=time.time() + 600
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, secret):
        return self.issued.pop(secret, None)

    async def exchange_authorization_code(self, client, grant, scopes=None):
        terms = grant.model_dump(include={"client_id", "scopes", "resource", "subject"})
        access, refresh = secrets.token_urlsafe(), secrets.token_urlsafe()
        self.issued[access] = AccessToken(**terms, token=access)
        self.issued[refresh] = RefreshToken(**terms, token=refresh)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    load_refresh_token = load_authorization_code
    exchange_refresh_token = exchange_authorization_code

    async def load_access_token(self, token):
        return found if isinstance(found := self.issued.get(token), AccessToken) else None

    async def revoke_token(self, token):
        self.drop(token.subject, AccessToken | RefreshToken)

    def drop(self, person, kind):
        for secret, each in list(self.issued.items()):
            if each.subject == person and isinstance(each, kind):
                del self.issued[secret]


async def test_handrail_registers_itself_and_each_user_calls_as_themselves(shop, serve):
    url, issuer = f"http://127.0.0.1:{free_port()}", Issuer()
    auth = AuthSettings(
        issuer_url=url,
        resource_server_url=f"{url}/mcp",
        validate_token_resource=True,
        client_registration_options={"enabled": True},
        revocation_options={"enabled": True},
    )
    tracker = MCPServer("tracker", auth_server_provider=issuer, auth=auth, log_level=None)

    @tracker.tool()
    async def whoami() -> str:
        return get_access_token().subject

    await serve(tracker.streamable_http_app(), at=url)
    await shop.start_both(FILE.format(url=url), connections_key="k" * 32)

    async def ask(user, method, path, body=None):
        answer = await shop.request(
            method, f"/connections/tracker{path}", shop.token(user), json=body
        )
        assert answer.is_success, answer.text
        return answer.json()

    async def connect(user):
        issuer.person = user
        back = await shop.http.get((await ask(user, "POST", "/start"))["authorize_url"])
        await ask(
            user, "POST", "/finish", dict(parse_qsl(urlsplit(back.headers["location"]).query))
        )

    async def call(user):
        return await shop.call("tracker__whoami", token=shop.token(user, for_tools=True))

    async def is_listed():
        return "tracker__whoami" in (await shop.request("GET", "")).text

    assert not await is_listed()
    await connect("admin")
    await eventually(is_listed)
    assert (await call("alice"))["type"] == "need_connection"
    for user in ("alice", "bob"):
        await connect(user)
    for user in ("alice", "bob", "alice"):
        assert (await call(user))["message"] == user
    assert len(issuer.clients) == 1

    issuer.drop("bob", AccessToken)
    assert not (await call("bob"))["success"]
    assert (await call("bob"))["message"] == "bob"

    assert (await ask("alice", "DELETE", ""))["revoked"]
    assert {each.subject for each in issuer.issued.values()} == {"admin", "bob"}
