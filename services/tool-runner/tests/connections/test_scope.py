"""Which agents may use a connection, and which account a stored call is bound to."""

from handrail_tools.running.jobs import changed_accounts
from runner_support import bearer, queued_call
from tests.harness import eventually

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
    bare = (await shop.http.post(keys, json={"agent": "desk"}, headers=bearer(admin))).json()["key"]

    for name in ("send", "read"):
        refusal = await shop.post_call(name, token=bare, user_id="alice")
        assert (refusal.status_code, "connections" in refusal.json()["detail"]) == (403, True)
        assert f'"{name}"' not in (await shop.request("GET", "", bare)).text
        assert f'"{name}"' in (await shop.request("GET", "", scoped["token"])).text

    id = await shop.begin("send", session_id="run", **scoped)
    review = await shop.review(id, admin)
    assert (review["connection"]["name"], review["facts"]) == ("mail", {"has_token": True})

    async def ways_to_read(key):
        read = {"operation_id": id}, {"node_exec_id": id}
        told = [
            await shop.call(name, arguments, token=key, user_id="alice")
            for name, arguments in zip(("get_operation", "get_review"), read, strict=True)
        ]
        review, run = [
            await shop.http.get(f"{shop.review_url}/api/{path}", headers=bearer(key))
            for path in (f"review/items/{id}", "runs/run")
        ]
        listed = await shop.operations(key)
        return [
            *(each["success"] for each in told),
            review.is_success,
            run.is_success and bool(run.json()["steps"]),
            bool(listed),
        ]

    async def all_are_open():
        return all(await ways_to_read(scoped["token"]))

    await eventually(all_are_open)
    assert not any(await ways_to_read(bare))

    # A call that gets a 401 is sent once, and the next has another token.
    assert not (await shop.call("read", {"refuse": True}, **scoped))["success"]
    assert (await shop.call("read", **scoped))["data"] == [2, 2]
    assert not (await shop.call("send", {"refuse": True}, **scoped))["success"]
    assert (await shop.call("read", **scoped))["data"] == [3, 3]

    # These were stored before their tools gained or lost a connection.
    for name, account_id in (("read", None), ("plain", "an account")):
        await store.add(queued_call(name, name, account_id=account_id))
        assert (await shop.ending(name))["error"] == "connection_changed"


async def test_a_review_is_withdrawn_once_its_account_is_replaced_or_gone(
    shop, post, handrail, monkeypatch
):
    monkeypatch.setattr(changed_accounts, "LOOK_SECONDS", 0.1)
    (shop.folder / "mailing.py").write_text(TOOLS)
    url = await shop.start_both('tools = ["mailing.py"]\n' + post.table, **post.settings)
    await post.connect()
    replaced = await shop.begin("send")
    await post.connect(person="carol")
    gone = await shop.begin("send")
    assert (await shop.ending(replaced))["error"] == "connection_changed"

    (shop.folder / "mailing.py").write_text(TOOLS.replace('connection="mail", ', ""))
    checked = await handrail(
        "tools", "check", "--token", shop.key, check=False, HANDRAIL_TOOLS_URL=url
    )
    assert gone in checked.stdout and "its connection has changed" in checked.stdout

    await shop.request("DELETE", "/connections/mail", shop.token())
    assert (await shop.ending(gone))["type"] == "need_connection"

    async def reasons():
        found = [(await shop.review(id))["review_message"] for id in (replaced, gone)]
        return all(found) and found

    assert all("disconnected or replaced" in reason for reason in await eventually(reasons))
