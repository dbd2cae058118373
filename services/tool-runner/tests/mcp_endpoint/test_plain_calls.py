"""A call that skips the SDK's server is answered exactly as that would answer it."""

import itertools
import json
import re

from handrail_tools.mcp_endpoint import routes
from mcp_support import SHOP
from runner_support import bearer

NEWEST = "2026-07-28"
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": NEWEST,
    "io.modelcontextprotocol/clientCapabilities": {},
}
# Changes to the headers, to the message, to its params, and to their `_meta`.
ORDINARY = [
    ({}, {}, {}, {}),
    ({}, {"id": "é"}, {"arguments": {"a": 10**30}}, {"session_id": "s"}),
    ({}, {}, {"arguments": {"a": None}}, {}),
    ({"Mcp-Name": "out_of_stock"}, {}, {"name": "out_of_stock", "arguments": None}, {}),
    ({}, {}, {}, {"user_id": "bob"}),
    ({}, {}, {}, {"idempotencyKey": ""}),
]
ODD = [
    ({"Content-Type": "text/plain"}, {}, {}, {}),
    ({"Accept": "text/html"}, {}, {}, {}),
    ({"Mcp-Name": "refund"}, {}, {}, {}),
    ({"Mcp-Method": "tools/list"}, {}, {}, {}),
    ({}, {"id": True}, {}, {}),
    ({}, {"id": None}, {}, {}),
    ({}, {"jsonrpc": "1.0"}, {}, {}),
    ({}, {}, {"arguments": [1]}, {}),
    ({"Mcp-Name": "none"}, {}, {"name": "none"}, {}),
    ({}, {}, {}, {"io.modelcontextprotocol/protocolVersion": "2025-11-25"}),
    ({}, {}, {}, {"io.modelcontextprotocol/clientCapabilities": 1}),
]


async def test_both_ways_give_the_same_answers(shop, monkeypatch):
    url, recognise, recognised = await shop.start(SHOP), routes.plain_call_in, []

    async def answer(revision, headers, message, params, meta):
        usual = {"Accept": "application/json", "Mcp-Method": "tools/call", "Mcp-Name": "add"}
        usual |= {"MCP-Protocol-Version": revision} | bearer(shop.token(for_tools=True))
        meta = (ENVELOPE if revision == NEWEST else {}) | meta
        params = {"name": "add", "arguments": {"a": 1}, "_meta": meta} | params
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params} | message
        response = await shop.http.post(f"{url}/mcp", json=body, headers=usual | headers)
        kind = response.headers.get("content-type")
        return response.status_code, kind, response.json() if kind == "application/json" else None

    def noting(*arguments):
        recognised.append(params := recognise(*arguments))
        return params

    for revision, case in itertools.product(("2025-06-18", "2025-11-25", NEWEST), ORDINARY + ODD):
        monkeypatch.setattr(routes, "plain_call_in", noting)
        direct = await answer(revision, *case)
        assert case in ODD or recognised[-1]
        monkeypatch.setattr(routes, "plain_call_in", lambda *_: None)
        assert without_made_up_ids(direct) == without_made_up_ids(await answer(revision, *case))


def without_made_up_ids(answer):
    return re.sub("[0-9a-f]{32}", "", json.dumps(answer, sort_keys=True))
