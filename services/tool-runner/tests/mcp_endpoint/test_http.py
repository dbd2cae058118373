import json

import httpx2
from mcp.shared.auth import ProtectedResourceMetadata

from mcp_support import SHOP
from runner_support import PUBLIC, bearer

HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


def call(name="add", arguments='{"a": 1}', meta=None):
    params = json.dumps({"name": name, "arguments": "ARGUMENTS", "_meta": meta or {}})
    params = params.replace('"ARGUMENTS"', arguments)
    return f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}'


def refusal(answer):
    assert answer.json()["error"]["message"]
    return answer.status_code, answer.json()["code"]


async def test_mcp_refuses_what_rest_refuses(shop, token):
    url = await shop.start(
        PUBLIC + SHOP,
        review_audience="reviews",
        max_body_bytes=2000,
        max_json_depth=8,
        allowed_origins="https://app.example",
    )
    async with httpx2.AsyncClient(base_url=url, headers=HEADERS, verify=False) as http:

        async def post(body=None, **headers):
            return await http.post("/mcp", content=body or call(), headers=headers)

        answer = await post(**bearer("not-a-token"))
        assert refusal(answer) == (401, "invalid_token")
        listing = '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'
        for body in (call(), listing):
            assert (await post(body, **bearer(token(aud="reviews")))).status_code == 403

        assert (await post(call().ljust(2000))).status_code == 200
        assert refusal(await post(call().ljust(2001))) == (413, "body_too_large")

        for levels, status in ((6, 200), (7, 422)):
            arguments = '{"a": ' + "[" * levels + "]" * levels + "}"
            rest = f'{{"session_id":"s","tool_call_id":"c","name":"add","arguments":{arguments}}}'
            assert (await http.post("/api/tools/call", content=rest)).status_code == status
            assert (await post(call(arguments=arguments))).status_code == status
        assert "NaN" in (await post(call(arguments='{"a": NaN}'))).text
        assert "surrogate" in (await post(call(arguments='{"a": "\\ud800"}'))).text
        assert (await post(call()[:-5])).json()["error"]["code"] == -32700

        assert refusal(await post(Origin="https://other.example")) == (403, "origin_not_allowed")
        rebound = await post(Origin="http://other.example", Host="other.example")
        assert rebound.status_code == 403
        assert (await post(Origin="https://app.example")).status_code == 200
        assert (await http.get("/mcp")).status_code == 405


async def test_a_batch_is_answered_message_by_message_under_the_one_revision_that_has_them(
    shop, token
):
    url = await shop.start(SHOP, max_tool_calls_per_second=0.001, max_tool_call_burst=3)
    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    ping = {"jsonrpc": "2.0", "id": "p", "method": "ping"}
    add, typo = json.loads(call()), json.loads(call("addd")) | {"id": 2}
    async with httpx2.AsyncClient(
        base_url=url, headers=HEADERS | bearer(token(for_tools=True)), verify=False
    ) as http:
        replies = (await http.post("/mcp", json=[notice, add, typo, ping, 7])).json()
        assert [each["id"] for each in replies] == [1, 2, "p", None]
        assert replies[0]["result"]["structuredContent"]["data"] == 2
        assert replies[1]["error"]["code"] == -32602
        assert "Did you mean add" in replies[1]["error"]["message"]
        assert (replies[2]["result"], replies[3]["error"]["code"]) == ({}, -32600)

        # Each call counts towards the rate, of which one is left.
        replies = (await http.post("/mcp", json=[add, add | {"id": 2}])).json()
        assert sorted(("result" in each, each["id"] in (1, 2)) for each in replies) == [
            (False, True),
            (True, True),
        ]
        for batch, status in (([notice], 202), ([ping] * 50, 200), ([ping] * 51, 400), ([], 400)):
            assert (await http.post("/mcp", json=batch)).status_code == status
        for name, value, status in (
            ("MCP-Protocol-Version", "2025-06-18", 400),
            ("Content-Type", "text/plain", 400),
            ("Accept", "text/html", 406),
        ):
            refused = await http.post("/mcp", json=[notice, ping], headers={name: value})
            assert refused.status_code == status


async def test_a_call_that_may_outlast_a_proxys_patience_is_streamed(shop):
    for seconds, kind in ((60, "application/json"), (61, "text/event-stream")):
        url = await shop.start(PUBLIC + SHOP, tool_timeout=seconds)
        answer = await shop.http.post(f"{url}/mcp", content=call(), headers=HEADERS)
        assert answer.headers["content-type"].startswith(kind)
        assert '"data":2' in answer.text


async def test_rest_and_mcp_share_one_rate_limit(shop, token):
    url = await shop.start(SHOP, max_tool_calls_per_second=0.001, max_tool_call_burst=2)
    rest = {"session_id": "s", "tool_call_id": "c", "name": "add", "arguments": {"a": 1}}
    async with httpx2.AsyncClient(
        base_url=url, headers=HEADERS | bearer(token(for_tools=True)), verify=False
    ) as http:
        assert (await http.post("/api/tools/call", json=rest)).status_code == 200
        assert (await http.post("/mcp", content=call())).status_code == 200
        for meta in ({}, {"progressToken": 1}):
            answer = await http.post("/mcp", content=call(meta=meta))
            assert refusal(answer)[0] == 429
            assert answer.headers["Retry-After"]
        as_bob = await http.post(
            "/mcp", content=call(), headers=bearer(token("bob", for_tools=True))
        )
        assert as_bob.status_code == 200


async def test_a_client_behind_a_proxy_and_a_prefix_finds_where_to_sign_in(shop, token):
    issuer = "https://id.example/realm"
    url = await shop.start(PUBLIC + SHOP, root_path="/agents", jwt_issuer=issuer)
    proxied = {"Host": "tools.example", "X-Forwarded-Proto": "https"}
    async with httpx2.AsyncClient(base_url=url, headers=HEADERS | proxied, verify=False) as http:
        answer = await http.post("/mcp", content=call())
        assert answer.json()["result"]["structuredContent"]["data"] == 2
        assert "mcp-session-id" not in answer.headers

        answer = await http.post("/mcp", content=call("refund", '{"amount": 1}'))
        assert refusal(answer) == (401, "missing_token")
        path = "/.well-known/oauth-protected-resource/mcp"
        where = f"https://tools.example/agents{path}"
        assert answer.headers["WWW-Authenticate"] == f'Bearer resource_metadata="{where}"'
        metadata = ProtectedResourceMetadata.model_validate((await http.get(path)).json())
        assert str(metadata.resource) == "https://tools.example/agents/mcp"
        assert list(map(str, metadata.authorization_servers)) == [issuer]

        signed_in = bearer(token(groups=["staff"], iss=issuer, for_tools=True))
        answer = await http.post("/mcp", content=call("whoami", "{}"), headers=signed_in)
        assert answer.json()["result"]["structuredContent"]["data"]["user"] == "alice"

    url = await shop.start(SHOP, mcp_url="https://example.org/mcp")
    async with httpx2.AsyncClient(base_url=url, verify=False) as http:
        metadata = (await http.get("/.well-known/oauth-protected-resource")).json()
    assert metadata["resource"] == "https://example.org/mcp"
