"""REST services and MCP servers that are called with each user's own token."""

import json
from pathlib import Path

from starlette.responses import Response

from mcp_sample_server import http_app
from mcp_support import PATIENT, lines_in, mcp_client, output_of
from tests.harness import eventually

MAIL = {"openapi": "3.1.0", "paths": {"/mail": {"post": {"operationId": "send"}}}}


async def test_two_users_approved_calls_each_reach_the_mail_service_with_their_own_token(
    shop, post
):
    Path("mail.json").write_text(json.dumps(MAIL))
    table = f'[openapi.mail]\nspec = "mail.json"\nurl = "{post.url}"\nconnection = "mail"\n'
    await shop.start_both(table + post.table, mcp_wait="1ms", **post.settings)

    async def call(user, **meta):
        async with mcp_client(shop.url, shop.token(user, for_tools=True)) as client:
            result = await client.call_tool("mail__send", meta=meta)
        return output_of(result) | {"is_error": result.is_error}

    async def approved(user, operation_id):
        await shop.review(operation_id)
        await shop.decide(operation_id, token=shop.token(user))
        return await shop.ending(operation_id)

    refusal = await call("alice")
    assert (refusal["type"], refusal["is_error"]) == ("need_connection", True)
    assert refusal["connect_url"].startswith(shop.review_url)
    assert await shop.operations() == []

    waiting = {}
    for user in ("alice", "bob"):
        await post.connect(user)
        waiting[user] = (await call(user))["operation_id"]
    assert (await post.control())["mail"] == []
    for user in ("bob", "alice"):
        # The service quotes the header that it was sent.
        assert (await approved(user, waiting[user]))["data"] == "Bearer [redacted]"
    assert (await post.control())["mail"] == ["bob", "alice"]

    again = (await call("bob", idempotencyKey="again"))["operation_id"]
    await post.control(revoke="bob")
    ending = await approved("bob", again)
    assert (ending["status"], ending["details"]["http_status"]) == ("failed", 401)
    assert (await post.control())["mail"] == ["bob", "alice", "refused"]


async def test_an_mcp_session_serves_one_user_and_no_call_is_resent(shop, post, serve):
    server, tokens_of_session, refusals = http_app("effects", handshake_only=True), {}, []

    async def guarded(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        if session := headers.get(b"mcp-session-id"):
            tokens_of_session.setdefault(session, set()).add(headers[b"authorization"])
        if scope.get("method") != "POST":
            return await server(scope, receive, send)
        unread = [await receive()]
        app = refusals.pop() if refusals and b"tools/call" in unread[0]["body"] else server

        async def replay():
            return unread.pop() if unread else await receive()

        return await app(scope, replay, send)

    guarded.state = server.state
    table = f'[mcp.s]\nurl = "{await serve(guarded)}/mcp"\nconnection = "mail"\n'
    table += 'list_as = "admin"\nunreviewed = ["*"]\n'
    await shop.start_both(table + post.table, **post.settings, **PATIENT)

    async def call(user, name="s__search"):
        return await shop.call(name, token=shop.token(user, for_tools=True))

    async def is_listed():
        return "s__search" in (await shop.request("GET", "")).text

    assert "`list_as` has connected" in (await call("alice"))["message"]
    for user in ("admin", "alice", "bob"):
        await post.connect(user)
    await eventually(is_listed)
    for user in ("alice", "bob", "alice", "bob"):
        assert (await call(user))["success"]
    assert [len(tokens) for tokens in tokens_of_session.values()] == [1, 1, 1]
    assert len(set().union(*tokens_of_session.values())) == 3

    # Only a 401 says that the token itself is no good.
    for status, refreshes in ((403, 0), (401, 1)):
        refusals.append(Response(status_code=status))
        assert (await call("alice", "s__pay"))["error"] == "input_required"
        assert (await call("alice"))["success"]
        assert (await post.control())["refreshes"] == refreshes
    assert "pay" not in lines_in("effects")
    assert [len(tokens) for tokens in tokens_of_session.values()] == [1, 1, 1, 1]
