"""Sessions, cookies and the page's headers, over plain HTTP."""

import asyncio
import re
import time

import asyncpg
import pytest

from handrail.errors import ConfigurationError
from handrail_review.app import create_app
from handrail_review.settings import ReviewSettings
from inbox_desk import open_desk
from tests.harness import eventually, free_port

OWN_PAGE = {"X-Handrail-Inbox": "1"}


@pytest.fixture
async def desk(serve, environment, token):
    async with open_desk(serve, environment, token) as desk:
        yield desk


async def follow_link(desk, token, headers=OWN_PAGE):
    desk.http.cookies.clear()
    bearer = {"Authorization": f"Bearer {token}"}
    return await desk.http.post(f"{desk.url}/api/session", headers=headers | bearer)


async def cookie_for(desk, user="support-1"):
    response = await follow_link(desk, desk.token(user))
    return {"Cookie": response.headers["set-cookie"].split(";")[0]}


async def status_with(desk, headers, url=None, method="GET"):
    response = await desk.http.request(method, f"{url or desk.url}/api/session", headers=headers)
    return response.status_code


async def test_a_session_works_on_any_replica_until_it_is_signed_out(desk, serve, database_url):
    await desk.start(live=False, HANDRAIL_SESSION_SECRET="a" * 32)
    variables = desk.variables()
    replica = await serve(create_app(ReviewSettings.from_environment(variables)))
    variables["HANDRAIL_SESSION_SECRET"] = "b" * 32
    rotated = await serve(create_app(ReviewSettings.from_environment(variables)))
    cookie = await cookie_for(desk)

    response = await desk.http.get(f"{replica}/api/session", headers=cookie)
    assert response.json()["user_id"] == "support-1"
    assert response.headers["cache-control"] == "no-store"
    assert await status_with(desk, cookie, rotated) == 401
    database = await asyncpg.connect(database_url)
    stored = repr(dict(await database.fetchrow("SELECT * FROM handrail_review.sessions")))
    await database.close()
    assert response.json()["token"] not in stored
    assert cookie["Cookie"].split("=")[1] not in stored

    assert await status_with(desk, cookie | OWN_PAGE, replica, "DELETE") == 200
    assert await status_with(desk, cookie) == 401


async def test_other_sites_and_other_callers_get_no_session(desk, token):
    await desk.start(live=False, HANDRAIL_PUBLIC_URL="https://inbox.example.org/handrail")
    set_cookie = (await follow_link(desk, token())).headers["set-cookie"]
    assert set_cookie.startswith("__Host-")
    assert {"HttpOnly", "Secure", "SameSite=lax", "Path=/"} <= set(set_cookie.split("; "))

    assert (await follow_link(desk, token(), headers={})).status_code == 403
    assert (await follow_link(desk, token("anon_1"))).status_code == 403
    assert (await follow_link(desk, token(exp=int(time.time()) - 5))).status_code == 401
    assert (await follow_link(desk, desk.environment["HANDRAIL_SERVICE_KEY"])).status_code == 401

    cookie = await cookie_for(desk)
    assert await status_with(desk, cookie | {"Sec-Fetch-Site": "same-site"}) == 403
    assert await status_with(desk, cookie, method="DELETE") == 403
    assert await status_with(desk, {"Cookie": cookie["Cookie"] + "x"}) == 401
    assert await status_with(desk, cookie) == 200

    await desk.ask("r")
    action = {"reviews": [{"node_exec_id": "r", "approved": True}]}
    url = f"{desk.url}/api/review/action"
    assert (await desk.http.post(url, json=action, headers=cookie | OWN_PAGE)).status_code == 401


async def test_a_users_oldest_session_ends_past_the_limit(desk):
    await desk.start(live=False, HANDRAIL_MAX_SESSIONS_PER_USER=2)
    cookies = [await cookie_for(desk, "finance-1"), await cookie_for(desk), await cookie_for(desk)]
    assert [await status_with(desk, cookie) for cookie in cookies] == [200, 200, 200]
    cookies.append(await cookie_for(desk))
    assert [await status_with(desk, cookie) for cookie in cookies] == [200, 401, 200, 200]


async def test_a_session_ends_at_its_age_limit(desk):
    await desk.start(live=False, HANDRAIL_SESSION_MAX_AGE="500ms")
    cookie = await cookie_for(desk)

    async def has_ended():
        return await status_with(desk, cookie) == 401

    await eventually(has_ended)


async def test_a_mail_scanner_learns_and_decides_nothing(desk):
    await desk.start(live=False)
    await desk.ask("r", {"order_id": "secret-order", "amount": 1})
    cookie = await cookie_for(desk)
    link = f"{desk.url}/reviews/r"
    answers = await asyncio.gather(
        desk.http.get(link), desk.http.head(link), desk.http.get(link, headers=cookie)
    )
    for answer in answers:
        assert answer.status_code == 200
        assert "secret-order" not in answer.text
        policy = answer.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
    review = await desk.review("r")
    assert (review["status"], review["votes"]) == ("WAITING", [])


async def test_a_browser_may_keep_the_pages_files_since_each_release_has_its_own_address(desk):
    await desk.start(live=False)
    script = re.search(r'src="(/static/(\w+)/main.js)"', (await desk.http.get(desk.url)).text)
    assert "immutable" in (await desk.http.get(desk.url + script[1])).headers["cache-control"]
    for other in (script[1].replace(script[2], "0" * 12), "/static/main.js", "/static/"):
        response = await desk.http.get(desk.url + other)
        assert response.status_code == 404
        assert "immutable" not in response.headers.get("cache-control", "")


async def test_a_provider_that_is_down_is_named(desk):
    nobody = f"http://127.0.0.1:{free_port()}"
    client = {"HANDRAIL_OIDC_CLIENT_ID": "inbox", "HANDRAIL_REVIEW_CLIENTS": "inbox"}
    await desk.start(live=False, HANDRAIL_JWT_ISSUER=nobody, **client)
    response = await desk.http.get(f"{desk.url}/auth/login")
    assert response.status_code == 503
    assert "The sign-in provider is unavailable" in response.text


@pytest.mark.parametrize(
    ("given", "missing"),
    [
        ({"HANDRAIL_OIDC_CLIENT_SECRET": "s"}, "HANDRAIL_OIDC_CLIENT_ID"),
        ({"HANDRAIL_OIDC_CLIENT_ID": "i"}, "HANDRAIL_PUBLIC_URL"),
        (
            {"HANDRAIL_OIDC_CLIENT_ID": "i", "HANDRAIL_PUBLIC_URL": "http://h"},
            "HANDRAIL_JWT_ISSUER",
        ),
    ],
)
def test_half_a_sign_in_stops_start_up(keys, given, missing):
    servers = {"HANDRAIL_DATABASE_URL": "postgres://h/d", "HANDRAIL_AMQP_URL": "amqp://h"}
    with pytest.raises(ConfigurationError, match=f"needs {missing}"):
        ReviewSettings.from_environment(keys | servers | given)
