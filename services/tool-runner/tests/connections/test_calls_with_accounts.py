"""Calls that act with their user's own account, starting from docs/how-to/connections.md."""

import asyncio

import pytest

from handrail_service.process.concealment import REDACTED
from tests.harness import eventually
from tests.harness.manual import examples_in

ECHO = """

@tool(connection="mail")
async def echo(context: ToolContext):
    print("printed", context.access_token)
    raise ValueError(f"raised {context.access_token}")


@tool(connection="mail", read_only=True)
async def peek(): ...


@send_mail.facts
async def seen(context: ToolContext):
    return {"token": context.access_token}
"""
MAIL = {"to": "dave@example.org", "text": "Hello"}


@pytest.fixture
def office(shop, post, monkeypatch):
    (shop.folder / "mail_tools.py").write_text(examples_in("connections.md", "python")[0] + ECHO)
    file = examples_in("connections.md", "toml")[0].replace("https://id.example.org", post.url)
    shop.configure(tools=file)
    monkeypatch.setenv("MAIL_CLIENT_ID", "handrail")
    monkeypatch.setenv("MAIL_CLIENT_SECRET", "a secret: with/odd+signs")


async def waiting_mail(shop, user="alice"):
    operation_id = await shop.begin("send_mail", MAIL, token=shop.token(user, for_tools=True))
    await shop.review(operation_id)
    return operation_id


async def approved(shop, operation_id, user="alice"):
    await shop.decide(operation_id, token=shop.token(user))
    return await shop.ending(operation_id)


async def test_each_users_approved_call_has_their_own_token_which_nobody_sees(
    shop, post, office, capfd
):
    await shop.start_both(**post.settings, expose_tool_errors=True)
    refusal = await shop.call("send_mail", MAIL)
    assert refusal["connect_url"] == f"{shop.environment['HANDRAIL_REVIEW_URL']}/connections/mail"
    assert refusal["type"] == "need_connection" and not await shop.operations()

    for user in ("alice", "bob"):
        assert (await post.connect(user))["tools"] == ["echo", "peek", "send_mail"]
    calls = {user: await waiting_mail(shop, user) for user in ("alice", "bob")}
    await post.age_tokens()
    for user, operation_id in calls.items():
        review = await shop.review(operation_id)
        assert review["connection"] == {"name": "mail", "account": f"{user}@mail.test"}
        assert (await approved(shop, operation_id, user))["data"] == f"Bearer {REDACTED}"
    assert f"raised {REDACTED}" in str(await shop.call("echo"))

    seen, logged = await post.control(), []
    assert seen["mail"] == ["alice", "bob"] and seen["refreshes"] == 2
    await eventually(lambda: logged.extend(capfd.readouterr()) or "Traceback" in "".join(logged))
    assert f"printed {REDACTED}" in "".join(logged)
    tables = "SELECT schemaname, tablename FROM pg_tables WHERE schemaname LIKE 'handrail%'"
    dump = [
        [tuple(row) for row in await post.database.fetch(f"SELECT * FROM {schema}.{table}")]
        for schema, table in await post.database.fetch(tables)
    ]
    assert "dave@example.org" in str(dump)
    assert not [token for token in seen["tokens"] if token in str([dump, logged])]


async def test_what_may_happen_to_an_account_while_a_call_waits(shop, post, office):
    await shop.start_both(**post.settings)
    await post.connect()
    operation_id = await waiting_mail(shop)
    await post.connect(person="carol")
    assert (await approved(shop, operation_id))["error"] == "connection_changed"

    operation_id = await waiting_mail(shop)
    await post.age_tokens()
    await post.control(down=True)
    ending = asyncio.create_task(approved(shop, operation_id))

    async def has_been_tried():
        return (await post.control())["turnedAway"]

    await eventually(has_been_tried)
    assert (await shop.operation(operation_id))["status"] == "queued"
    await post.control(down=False)
    assert (await ending)["status"] == "succeeded"

    first, second = await waiting_mail(shop), await waiting_mail(shop)
    await post.control(revoke="carol")
    assert (await approved(shop, first))["status"] == "failed"
    assert (await approved(shop, second))["type"] == "need_connection"
    assert (await post.control())["mail"] == ["carol", "refused"]


async def test_a_refused_refresh_drops_tokens_only_if_they_are_surely_dead(shop, post, office):
    await shop.start_both(**post.settings)
    await post.connect()

    async def told(refusal):
        await post.control(refusal=refusal)
        await post.age_tokens()
        output = await shop.call("peek")
        return output.get("error") or output["type"]

    for refusal in ("ratelimited", "bad_client_secret", "incorrect_client_credentials"):
        assert await told(refusal) == "unavailable"
    for refusal in ("invalid_request", "Token is no longer valid"):
        assert await told(refusal) == "need_connection"
    assert (await shop.call("send_mail", MAIL))["type"] == "need_connection"
    assert not (await post.mine())["connected"]
    assert await told("") == "result"

    assert await told("bad_refresh_token") == await told("") == "need_connection"
