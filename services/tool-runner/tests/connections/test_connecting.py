"""Connecting an account at a real provider, and keeping its tokens."""

import asyncio
import json

import pytest

from handrail.errors import Unavailable
from handrail_service.configuration.file import ConfigFile
from handrail_tools.connections import storage
from handrail_tools.connections.commands import accounts
from handrail_tools.connections.commands.accounts import Accounts
from handrail_tools.connections.commands.connecting import MAX_SIGN_INS
from handrail_tools.connections.commands.store import AccountStore
from handrail_tools.connections.provider import Provider
from handrail_tools.settings import ToolsSettings
from runner_support import bearer
from tests.harness import eventually

BACKWARDS = """
from handrail.tools import ToolContext, ToolError, tool

@tool(connection="mail", read_only=True)
async def backwards(context: ToolContext, is_refused: bool = False):
    if is_refused:
        raise ToolError("Refused", details={"http_status": 401})
    return context.access_token[::-1]
"""


def replica(post, key=None, resources=None):
    key = key or post.settings["connections_key"]
    settings = ToolsSettings.from_environment(
        post.shop.environment | {"HANDRAIL_CONNECTIONS_KEY": key}
    )
    store = AccountStore(ConfigFile.read(None), settings, post.database, resources or {})
    return Accounts(store, settings)


async def audited(shop, count):
    async def read():
        headers = bearer(shop.token("root", admin=True))
        page = (await shop.http.get(f"{shop.review_url}/api/review/audit", headers=headers)).json()
        found = [each for each in page["items"] if each["event"].endswith("connected")]
        return len(found) >= count and found

    return [(e["event"], e["actor"], e["details"].get("cause")) for e in await eventually(read)]


async def test_only_the_user_who_started_can_finish_and_only_once(shop, post, handrail):
    await shop.start_both(post.table, **post.settings)
    assert not (await post.mine())["connected"]
    for token in (shop.token(for_tools=True), shop.key):
        assert (await shop.request("POST", "/connections/mail/start", token)).status_code == 403
    assert (await post.ask("POST", "/fax/start")).status_code == 404
    for page in ("https://other.example.org/", "https://app.example.org@other.example.org/", "/"):
        assert (await post.ask("POST", "/mail/start", return_to=page)).status_code == 422

    # Bob opens Alice's link, and signs in at the provider as himself.
    bobs = await post.sign_in("alice", person="bob")
    assert (await post.ask("POST", "/mail/finish", "bob", **bobs)).json()["code"] == "invalid_state"
    # His code is no use with a sign-in that he starts, since that has another verifier.
    mixed = await post.sign_in("bob") | {"code": bobs["code"]}
    assert "invalid_grant" in (await post.ask("POST", "/mail/finish", "bob", **mixed)).text
    assert not (await post.mine("alice"))["connected"] and not (await post.mine("bob"))["connected"]

    answer = await post.sign_in(return_to="https://app.example.org/back")
    assert post.page == "https://app.example.org/back"
    foreign = answer | {"iss": "https://other.example.org"}
    assert (await post.ask("POST", "/mail/finish", **foreign)).json()["code"] == "wrong_issuer"
    await post.control(down=True)
    assert (await post.ask("POST", "/mail/finish", **answer)).status_code == 503
    await post.control(down=False)
    finishes = await asyncio.gather(*(post.ask("POST", "/mail/finish", **answer) for _ in range(3)))
    assert sorted(each.status_code for each in finishes) == [200, 400, 400]

    shown = await handrail("connections", "list", "--user", "alice", HANDRAIL_TOOLS_URL=shop.url)
    assert "alice@mail.test" in shown.stdout
    token = await replica(post).token_for("alice", "mail")
    assert await post.send_with(token) == 200
    disconnect = ("connections", "disconnect", "mail", "--user", "alice", "--json")
    assert (await handrail(*disconnect, HANDRAIL_TOOLS_URL=shop.url)).json()["revoked"] is True
    assert await post.send_with(token) == 401
    assert (await post.ask("DELETE", "/mail")).json()["revoked"] is None
    assert await audited(shop, 2) == [
        ("connected", "user:alice", None),
        ("disconnected", "user:alice", "disconnected"),
    ]


async def test_two_runners_use_each_refresh_token_once_and_outlast_the_provider(shop, post):
    (shop.folder / "backwards.py").write_text(BACKWARDS)
    one = await shop.start_both(f'tools = ["backwards.py"]{post.own_table}', **post.settings)
    other = await shop.start(**post.settings)
    await post.connect("bob")
    await post.connect()
    assert (await post.control())["registrations"] == 1

    async def token_at(url, **arguments):
        output = await shop.call("backwards", arguments, url=url)
        return output["data"][::-1] if output["success"] else output

    for round in (1, 2, 3):
        await post.age_tokens()
        [token] = set(await asyncio.gather(*map(token_at, (one, other) * 5)))
        assert (await post.control())["refreshes"] == round
    assert await post.send_with(token) == 200

    await post.control(down=True)
    await post.age_tokens(expired=False)
    assert await token_at(one) == token
    await token_at(one, is_refused=True)
    assert "503" in (await token_at(other))["message"]
    await post.control(down=False)
    assert await post.send_with(await token_at(one)) == 200

    await post.control(revoke="alice")
    await post.age_tokens()
    assert (await token_at(other))["type"] == "need_connection"
    assert not (await post.mine())["connected"] and (await post.mine("bob"))["connected"]
    assert (await audited(shop, 3))[-1] == ("disconnected", "system", "revoked")


async def test_tokens_are_sealed_for_one_user_and_one_resource_and_erased(shop, post):
    await shop.start(post.table, **post.settings)
    for user in ("alice", "bob", "carol"):
        await post.connect(user)
    await post.sign_in()
    tokens = (await post.control())["tokens"]
    stored = "SELECT row_to_json(t)::text, sealed FROM handrail_tools.{} t"
    rows = [await post.database.fetch(stored.format(name)) for name in ("accounts", "sign_ins")]
    dump = str([tuple(row) for table in rows for row in table])
    assert len(tokens) == 6 and not any(each in dump for each in [*tokens, "odd+signs"])

    old, new = post.settings["connections_key"], "the second key of at least 32 characters"
    assert not await replica(post, new).account_of("alice", "mail")
    await shop.serve.stop(shop.url)
    await shop.start_both(connections_key=f"{new},{old}")
    assert await eventually(lambda: replica(post, new).token_of("carol", "mail")) == tokens[4]
    elsewhere = replica(post, new, {"mail": "https://other.example.org/mcp"})
    assert not await elsewhere.token_of("alice", "mail")

    await post.database.fetch(
        "UPDATE handrail_tools.accounts SET (id, sealed) ="
        " (SELECT id, sealed FROM handrail_tools.accounts WHERE user_id = 'bob')"
        " WHERE user_id = 'carol'"
    )
    assert not await replica(post, new).token_of("carol", "mail")

    body = {"batch": "1", "user_id": "alice", "before": "2100-01-01T00:00:00Z"}
    (await shop.request("POST", "/erase", shop.key, json=body)).raise_for_status()
    rows = [await post.database.fetch(stored.format(name)) for name in ("accounts", "sign_ins")]
    assert {json.loads(row[0])["user_id"] for table in rows for row in table} == {"bob", "carol"}
    assert [await post.send_with(each) for each in tokens[0:3:2]] == [401, 200]


async def test_nothing_is_left_behind_by_a_race_a_flood_or_a_changed_file(shop, post, monkeypatch):
    await shop.start(post.table, **post.settings)
    await post.connect()
    await post.age_tokens()
    refresh, may_answer = Provider.refresh, asyncio.Event()

    async def slow(provider, tokens):
        grant = await refresh(provider, tokens)
        await may_answer.wait()
        return grant

    monkeypatch.setattr(Provider, "refresh", slow)
    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="slow to renew"):
        patch.setattr(accounts, "TIMEOUT", 0.05)
        await replica(post).token_for("alice", "mail")
    may_answer.set()
    assert await post.send_with(await replica(post).token_for("alice", "mail")) == 200
    assert (await post.control())["refreshes"] == 1
    await post.age_tokens()

    async def overtaken(provider, tokens):
        grant = await refresh(provider, tokens)
        await post.control(down=True)
        assert (await post.ask("DELETE", "/mail")).json()["revoked"] is False
        await post.control(down=False)
        return grant

    monkeypatch.setattr(Provider, "refresh", overtaken)
    assert await replica(post).token_of("alice", "mail") is None
    assert await post.send_with((await post.control())["tokens"][-2]) == 401

    oldest, kept = await post.sign_in(), await post.sign_in()
    for _ in range(MAX_SIGN_INS - 1):
        await post.ask("POST", "/mail/start")
    finishes = [await post.ask("POST", "/mail/finish", **each) for each in (oldest, kept)]
    assert [each.status_code for each in finishes] == [400, 200]

    await post.connect("bob")
    shop.configure(tools=post.table.replace('"mail.send"', '"mail.send", "mail.read"'))
    assert not await replica(post).account_of("bob", "mail")
    await post.database.fetch(
        "UPDATE handrail_tools.accounts SET in_force_at = now() - interval '31 days'"
    )
    await post.database.fetch(
        "UPDATE handrail_tools.accounts SET name = 'fax' WHERE user_id = 'bob'"
    )
    await shop.start(**post.settings)

    async def only_alices_is_kept():
        rows = await post.database.fetch("SELECT user_id FROM handrail_tools.accounts")
        return [row["user_id"] for row in rows] == ["alice"]

    await eventually(only_alices_is_kept)
    # So a deploy that leaves the table out by mistake does not cost her her tokens.
    assert not await storage.abandoned(post.database, days=1)
