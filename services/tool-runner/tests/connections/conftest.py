import os
import shutil
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest

from handrail_cli.stack.child import Child
from tests.harness import eventually, free_port

KEY = "the first key of at least 32 characters"
APP = "https://app.example.org"
TABLE = """
[connection.mail]
issuer = "{url}"
scopes = ["openid", "offline_access", "mail.send"]
"""
CLIENT = 'client_id = "handrail"\nclient_secret = "a secret: with/odd+signs"\n'


class Post:
    """A real provider with a mail service, and users who connect their accounts there."""

    def __init__(self, shop, database, url):
        self.shop, self.database, self.url = shop, database, url
        self.own_table = TABLE.format(url=url)
        self.table = self.own_table + CLIENT
        self.settings = {"connections_key": KEY, "allowed_origins": APP}

    async def control(self, **changes):
        return (await self.shop.http.get(f"{self.url}/control", params=changes)).json()

    async def ask(self, method, path="", user="alice", **body):
        token = self.shop.token(user)
        return await self.shop.request(method, f"/connections{path}", token, json=body or None)

    async def mine(self, user="alice"):
        [connection] = (await self.ask("GET", user=user)).json()["items"]
        return connection

    async def sign_in(self, user="alice", person=None, **start):
        """What the provider sends the browser back with."""
        started = await self.ask("POST", "/mail/start", user, **start)
        assert started.is_success, started.text
        url = started.json()["authorize_url"]
        async with httpx2.AsyncClient(
            headers={"X-Person": person or user}, verify=False
        ) as browser:
            while url.startswith(self.url):
                page = await browser.get(url)
                assert page.next_request, page.text
                url = str(page.next_request.url)
        self.page = url.partition("?")[0]
        return dict(parse_qsl(urlsplit(url).query))

    async def connect(self, user="alice", person=None, **start):
        answer = await self.sign_in(user, person, **start)
        finished = await self.ask("POST", "/mail/finish", user, **answer)
        assert finished.is_success, finished.text
        return finished.json()

    async def age_tokens(self, expired=True):
        ends = "now()" if expired else "expires_at"
        await self.database.fetch(
            f"UPDATE handrail_tools.accounts SET renew_at = now(), expires_at = {ends}"
        )

    async def send_with(self, token):
        headers = {"Authorization": f"Bearer {token}"}
        return (await self.shop.http.post(f"{self.url}/mail", headers=headers)).status_code


@pytest.fixture(scope="session")
async def provider_url(node_modules, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("provider"), free_port()
    (folder / "node_modules").symlink_to(node_modules)
    script = shutil.copy(Path(__file__).with_name("mail_provider.mjs"), folder)
    provider = Child("provider", folder)
    provider.launch(["node", script, str(port), APP], os.environ)
    await eventually(lambda: "listening" in provider.log() or not provider.running)
    assert provider.running, provider.log()
    yield f"http://127.0.0.1:{port}"
    await provider.kill()


@pytest.fixture
async def post(shop, store, provider_url, monkeypatch):
    monkeypatch.setenv("MAIL_URL", f"{provider_url}/mail")
    post, inbox = Post(shop, store.database, provider_url), shop.environment["HANDRAIL_REVIEW_URL"]
    await post.control(anew=[f"{inbox}/connections/mail", f"{APP}/back"])
    return post
