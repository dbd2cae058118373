"""Signing in through a real provider, and renewing, are both remembered."""

from urllib.parse import parse_qs, urlsplit

from inbox_desk import open_desk, start_provider
from tests.harness import free_port


async def test_a_renewal_is_an_introduction_and_mail_asks_for_the_address(
    serve, environment, token, launch, node_modules, sql
):
    async with open_desk(serve, environment, token) as desk:
        oidc = await start_provider(desk, launch, node_modules, 30)
        await desk.start(f'[messages]\nmail = "smtp://127.0.0.1:{free_port()}"', live=False, **oidc)
        form = await desk.http.get(f"{desk.url}/auth/login", follow_redirects=True)
        asked = parse_qs(urlsplit(form.history[0].headers["location"]).query)
        assert "email" in asked["scope"][0].split()
        await desk.http.get(form.url, params={"user": "finance-1"}, follow_redirects=True)
        assert await sql.fetchval("SELECT groups FROM people") == ["finance"]

        await sql.execute("UPDATE people SET groups = '{left}'")
        (await desk.http.get(f"{desk.url}/api/session")).raise_for_status()
        assert await sql.fetchval("SELECT groups FROM people") == ["finance"]
