"""Which agents may use a connection, and which account a stored call is bound to."""

from runner_support import bearer, queued_call

TOOLS = """
from handrail.tools import ToolContext, ToolError, tool

@tool(connection="mail", requires_review=True)
async def send(refuse: bool = False): ...

@send.facts
async def about(context: ToolContext, refuse: bool):
    if refuse:
        raise ToolError("Refused", details={"http_status": 401})
    return {"has_token": bool(context.access_token)}

seen = []

@tool(connection="mail", read_only=True)
async def read(context: ToolContext, refuse: bool = False):
    seen.append(context.access_token)
    if refuse:
        raise ToolError("Refused", details={"http_status": 401})
    return [len(seen), len(set(seen))]

@tool
async def plain(): ...
"""


async def test_a_key_uses_only_its_own_connections_and_a_call_only_its_own_account(
    shop, post, store, handrail
):
    (shop.folder / "mailing.py").write_text(TOOLS)
    await shop.start_both('tools = ["mailing.py"]\n' + post.table, **post.settings)
    await post.connect()
    admin = shop.token("root", admin=True)
    made = await handrail("keys", "create", "desk", "--connection", "mail", "--token", admin)
    assert "connections mail" in made.stderr
    scoped = {"token": made.stdout.strip(), "user_id": "alice"}
    keys = f"{shop.review_url}/api/keys"
    bare = (await shop.http.post(keys, json={"agent": "a"}, headers=bearer(admin))).json()["key"]

    for name in ("send", "read"):
        refusal = await shop.post_call(name, token=bare, user_id="alice")
        assert (refusal.status_code, "connections" in refusal.json()["detail"]) == (403, True)
        assert f'"{name}"' not in (await shop.request("GET", "", bare)).text
        assert f'"{name}"' in (await shop.request("GET", "", scoped["token"])).text

    review = await shop.review(await shop.begin("send", **scoped), admin)
    assert (review["connection"]["name"], review["facts"]) == ("mail", {"has_token": True})

    # A call that gets a 401 is sent once, and the next has another token.
    assert not (await shop.call("read", {"refuse": True}, **scoped))["success"]
    assert (await shop.call("read", **scoped))["data"] == [2, 2]
    assert not (await shop.call("send", {"refuse": True}, **scoped))["success"]
    assert (await shop.call("read", **scoped))["data"] == [3, 3]

    # These were stored before their tools gained or lost a connection.
    for name, account_id in (("read", None), ("plain", "an account")):
        await store.add(queued_call(name, name, account_id=account_id))
        assert (await shop.ending(name))["error"] == "connection_changed"
