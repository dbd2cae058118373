"""Making keys, what each may do, and how one ends."""

import asyncio
import json
from datetime import datetime, timedelta

import asyncpg
import pytest

from tests.harness import eventually
from tests.keys_and_stops.company import SERVICE

SELF = "/api/keys/self"
CODING = {"personal_key_nodes": "claude-code.*,codex.*"}
ALLOW_READS = '[[policy]]\nname = "reads"\nnodes = ["*_review*"]\naction = "allow"\n'


def lifetime(key):
    return datetime.fromisoformat(key["expires_at"]) - datetime.fromisoformat(key["created_at"])


async def test_a_key_is_shown_once_and_says_what_it_is(company):
    await company.start("review")
    made = await company.new_key("Support desk_1.0-b")
    assert made["key"].startswith("hr_")
    defaults = {"nodes": ["*"], "users": ["*"], "groups": [], "queues": [], "id_prefix": ""}
    assert made.items() >= (defaults | {"expires_at": None, "last_used_at": None}).items()

    assert await company.get(made.pop("key"), SELF) == made
    (listed,) = (await company.get(company.admin, "/api/keys"))["items"]
    assert listed["last_used_at"] > made["created_at"]
    assert listed | {"last_used_at": None} == made

    await company.new_key("a" * 64)
    for name in ("", "a" * 65, "alice/coder", "a\nb", "é", "a*"):
        await company.new_key(name, expect=422)
    for terms in ({"nodes": []}, {"users": "alice"}, {"expires_in": 0}, {"node": ["mail"]}):
        await company.new_key(expect=422, **terms)
    assert await company.listed(company.admin, "/api/keys", "id", agent=made["agent"]) == [
        made["id"]
    ]
    first = await company.get(company.admin, "/api/keys", limit=1)
    rest = await company.listed(company.admin, "/api/keys", "id", cursor=first["next_cursor"])
    assert rest == [made["id"]]


async def test_a_key_keeps_to_its_nodes_users_groups_and_queues(company):
    await company.start_both()
    scopes = {"nodes": ["mai?", "who*", "books"], "users": ["al*"], "queues": ["desk"]}
    key, plain = await company.key(groups=["finance"], **scopes), await company.key()

    await company.ask(key, resume_queue="desk")
    for scope, fields in {
        "nodes": {"node_id": "mails"},
        "users": {"user_id": "Alice"},
        "queues": {"resume_queue": "other"},
    }.items():
        assert scope in (await company.ask(key, expect=403, **fields))["detail"]
    await company.ask(plain, expect=403, resume_queue="desk")
    assert len(await company.listed(SERVICE, "/api/review/items", "node_id")) == 1

    for call in (company.call, company.mcp):
        said = await call(key, "whoami", groups=["finance"])
        assert said["data"] == {"user": "alice", "groups": ["finance"]}
        await call(key, "echo", expect=403)
        await call(key, "whoami", expect=403, user_id="bob")
        await call(key, "whoami", expect=403, user_id=None)
        await call(key, "books", expect=403, groups=["finance", "staff"])
        await call(plain, "whoami", expect=403, groups=["finance"])

    # It is shown only the tools that it may call.
    key = await company.key(nodes=["pay", "books", "sent*"], groups=["finance"])
    over_rest = [each["function"]["name"] for each in await company.get(key, "/api/tools")]
    over_mcp = (await company.rpc(key, "tools/list", {}))["result"]["tools"]
    assert set(over_rest) == {each["name"] for each in over_mcp} == {"pay", "get_operation"}
    assert "send" in (await company.call(SERVICE, "sent"))["message"]
    assert "send" not in json.dumps(await company.call(key, "sent"))


@pytest.mark.parametrize("policies", ["", ALLOW_READS], ids=["unstored", "stored"])
async def test_a_narrow_key_reads_nothing_of_its_agents_beyond_its_scope(company, policies):
    await company.start_both(policies)
    wide = await company.key()
    narrow = await company.key(nodes=["mail", "*_review*"], users=["alice"])
    refund = await company.refund(wide)
    await company.ask(wide, "mine")
    await company.ask(wide, "bobs", user_id="bob")

    assert await company.listed(narrow, "/api/review/items", "node_exec_id") == ["mine"]
    assert await company.listed(narrow, "/api/tools/operations", "operation_id") == []
    await company.review("bobs", narrow, expect=404)
    await company.operation(refund, narrow, expect=404)
    for name, field in (("get_operation", "operation_id"), ("get_review", "node_exec_id")):
        assert (await company.call(narrow, name, {field: refund})).get("error") == "not_found"
    pending = (await company.call(narrow, "list_pending_reviews"))["data"]["reviews"]
    assert [each["node_exec_id"] for each in pending] == ["mine"]


async def test_a_new_key_takes_over_and_the_old_one_ends_on_every_replica(company):
    await company.start_both()
    other = await company.second_replicas()
    old, new, brief = [await company.new_key(expires_in=life) for life in (None, None, 0.001)]
    await company.ask(old["key"], "begun")
    refund = await company.refund(old["key"], id="call")
    await other.call(old["key"], "echo")

    revoked = await company.revoke(old)
    await company.let_the_promise_fall_due()
    for replica in (company, other):
        for key, cause in ((old, "revoked"), (brief, "expired")):
            assert cause in (await replica.ask(key["key"], expect=401))["detail"]
            assert cause in (await replica.call(key["key"], "echo", expect=401))["detail"]
            await replica.mcp(key["key"], "echo", expect=401)
    assert await other.revoke(old) == revoked

    await company.approve("begun")
    assert (await other.ask(new["key"], "begun", claim="mine"))["first_use"]
    assert await other.refund(new["key"], id="call") == refund
    for garbled in (new["key"][:-1], new["key"] + "x", "hr_" + "A" * 43):
        await company.ask(garbled, expect=401)
        await company.call(garbled, "echo", expect=401)


async def test_revoking_ends_the_requests_that_are_being_held(company):
    await company.start_both()
    other = await company.second_replicas()
    made, bystander = await company.new_key(), await company.key()
    key = made["key"]
    refund = await other.refund(key)
    ids = {"user_id": "alice", "session_id": "run", "tool_call_id": "streamed"}
    streamed = ids | {"name": "refund", "arguments": {"amount": 3}}
    holds = [
        other.ask(key, "held", wait=60, claim="revoked", expect=401),
        other.operation(refund, key, wait=60, expect=401),
        other.call(key, "get_operation", {"operation_id": refund, "wait": 45}, expect=401),
        other.mcp(key, "refund", {"amount": 2}, expect=401),
        other.respond(key, "POST", "/api/tools/call", streamed, {"Accept": "text/event-stream"}),
    ]
    held = asyncio.gather(*holds)
    spared = asyncio.create_task(other.ask(bystander, "held", wait=60, claim="spared"))
    await other.until_held(2)

    async def all_have_asked():
        return len(await company.get(company.alice, "/api/review/pending")) == 4

    await eventually(all_have_asked)
    await company.revoke(made)
    *_, stream = await asyncio.wait_for(held, 10)
    assert "revoked" in stream.text
    await company.approve("held")
    assert (await spared)["first_use"]


async def test_a_personal_key_acts_for_its_maker_alone(company):
    await company.start_both(**CODING)
    maker = company.token("a*")
    made = await company.new_key("coder", maker, personal=True)
    key, prefix = made["key"], made["id_prefix"]
    assert (made["agent"], lifetime(made)) == ("a*/coder", timedelta(days=90))
    assert (await company.get(key, SELF))["id_prefix"] == prefix != ""
    assert (await company.new_key("coder", maker, personal=True))["id_prefix"] == prefix
    assert (await company.new_key("coder", company.alice, personal=True))["id_prefix"] != prefix

    own = {"user_id": "a*", "node_id": "codex.shell"}
    assert (await company.ask(key, f"{prefix}1", **own))["review"]["agent"] == "a*/coder"
    assert prefix in str(await company.ask(key, "1", expect=422, **own))
    for fields in ({"user_id": "alice"}, {"node_id": "refund"}, {"resume_queue": "desk"}):
        await company.ask(key, f"{prefix}2", expect=403, **own | fields)
    await company.call(key, "echo", user_id="a*", expect=403)

    wider = [{"users": ["*"]}, {"groups": ["finance"]}, {"queues": ["desk"]}]
    for terms in (*wider, *({"nodes": [glob]} for glob in ("*", "codex*", "c*.x", "refund"))):
        await company.new_key("coder", maker, 403, personal=True, **terms)
    await company.new_key("coder", maker, 422, personal=True, expires_in=90 * 86400 + 1)
    await company.new_key("coder", maker, personal=True, expires_in=90 * 86400)

    assert await company.listed(company.alice, "/api/keys", "agent") == ["alice/coder"]
    await company.revoke(made, company.alice, expect=404)
    await company.revoke(made, maker)


async def test_a_user_has_twenty_personal_keys_at_most(company):
    await company.start("review", **CODING)

    def make(expect=None):
        return company.new_key("coder", company.alice, expect, personal=True)

    answers = await asyncio.gather(*(make() for _ in range(23)))
    assert sorted(each.status_code for each in answers) == [201] * 20 + [409] * 3
    await company.revoke(next(each.json() for each in answers if each.is_success))
    await make(201)
    await make(409)


async def test_personal_keys_follow_the_setting_as_it_is_today(company):
    await company.start("review", **CODING)
    made = await company.new_key("coder", company.alice, personal=True)
    narrowed, unset = company.at(review=None), company.at(review=None)
    await narrowed.start("review", personal_key_nodes="codex.sh*,refund")
    await unset.start("review")

    for node, status in {"codex.shell": 200, "codex.edit": 403, "refund": 403}.items():
        await narrowed.ask(made["key"], made["id_prefix"] + node, status, node_id=node)
    await unset.get(made["key"], SELF, expect=401)
    refusal = await unset.new_key("coder", company.alice, 403, personal=True)
    assert "HANDRAIL_PERSONAL_KEY_NODES" in refusal["detail"]


async def test_keys_get_503_while_the_runner_cannot_reach_the_review_service(company):
    await company.start_both()
    key = await company.key()
    await company.call(key, "echo")
    await company.shut("review")
    await company.let_the_promise_fall_due()
    for call in (company.call, company.mcp):
        refusal = await call(key, "echo", expect=None)
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
        assert (await call(SERVICE, "echo"))["type"] == "result"
    await company.start("review")
    await company.call(key, "echo")


async def test_a_key_is_never_logged_or_stored(company, spawn, database_url):
    config = company.config()
    services = [await spawn(name, config, HANDRAIL_LOG_LEVEL="DEBUG") for name in company.urls]
    made = await company.new_key()
    key = made["key"]
    refund = await company.refund(key)
    await company.approve(refund)
    assert await company.ending(refund) == "succeeded"
    await company.mcp(key, "send")

    for path in ("/api/keys", "/api/stops", "/api/review/items", "/api/tools/operations", "/mcp"):
        for method in ("GET", "DELETE"):
            await company.respond(company.admin, method, f"{path}/{key}", token=key, q=key)
        await company.respond(None, "GET", path, None, {"Authorization": key, "X-Request-ID": key})
    await company.respond(key, "POST", "/api/session")
    await company.ask(key, input_data={"command": f"curl -H 'Bearer {key}'"}, expect=422)
    await company.ask(key, key, expect=422)
    await company.call(key, "send", {"text": key}, expect=422)
    await company.mcp(key, "send", {"text": key}, expect=422)
    await company.new_key(key, expect=422)
    await company.stop(agent=key, expect=422)
    await company.stop(agent="support", reason=f"It leaked {key}", expect=422)
    await company.revoke(made)
    await company.ask(key, expect=401)

    database = await asyncpg.connect(database_url)
    tables = await database.fetch(
        "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname LIKE 'handrail%'"
    )
    stored = str([await database.fetch(f"SELECT t::text FROM {name} t") for (name,) in tables])
    await database.close()
    logged = "".join(service.log() for service in services)
    assert made["id"] in stored
    assert "/api/tools/operations" in logged
    for spelling in (key[3:], key[3:].encode().hex()):
        assert spelling not in stored + logged
