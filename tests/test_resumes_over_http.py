"""Resume messages, of reviews and of tool calls, for workers that have only a key."""

import asyncio
import json
from datetime import timedelta

import httpx2
import pytest

from handrail import broker
from handrail_review.app import create_app as review_app
from handrail_review.resumes import commands
from handrail_review.settings import ReviewSettings
from handrail_tools.app import create_app as tools_app
from handrail_tools.settings import ToolsSettings
from tests.harness import eventually

TOOLS = """
from handrail.tools import tool

@tool(requires_review=True)
async def refund(): ...

@tool(is_long_running=True)
async def export():
    import asyncio
    await asyncio.sleep(0.5)
"""


class Site:
    def __init__(self, http, urls, token, broker):
        self.http, self.urls, self.token, self.broker = http, urls, token, broker

    async def post(self, secret, path, body=None, *, url=None, expect=200):
        headers = {"Authorization": f"Bearer {secret}"}
        answer = await self.http.post((url or self.urls[0]) + path, json=body, headers=headers)
        assert answer.status_code == expect, answer.text
        return answer.json()

    async def key(self, agent, **scope):
        body = {"agent": agent, "queues": ["desk"]} | scope
        return (await self.post(self.token("root", admin=True), "/api/keys", body, expect=201))[
            "key"
        ]

    async def approve(self, review_id, user="alice"):
        vote = {"reviews": [{"node_exec_id": review_id, "approved": True}]}
        await self.post(self.token(user), "/api/review/action", vote)

    async def approved(self, key, review_id, user="alice", queue="desk"):
        ids = {"user_id": user, "node_id": "send", "graph_exec_id": "run", "graph_id": "graph"}
        asked = ids | {"node_exec_id": review_id, "input_data": {}, "resume_queue": queue}
        await self.post(key, "/api/review/request", asked)
        await self.approve(review_id, user)

    async def take(self, key, wait=30, limit=10, replica=0):
        """The receipts, by their messages' ids."""
        path = f"/api/resumes/desk/take?wait={wait}&limit={limit}"
        items = (await self.post(key, path, url=self.urls[replica]))["items"]
        return {item["message"]["node_exec_id"]: item["receipt"] for item in items}

    async def take_all(self, key, count, replica=0):
        taken = {}
        while len(taken) < count:
            more = await self.take(key, limit=3, replica=replica)
            assert more
            taken |= more
        return taken

    async def answer(self, key, verb, *receipts):
        body = {"receipts": receipts}
        return (await self.post(key, f"/api/resumes/desk/{verb}", body, url=self.urls[1]))[
            "receipts"
        ]


@pytest.fixture
async def site(environment, serve, token, proxy, amqp_url):
    link = await proxy(amqp_url)
    settings = ReviewSettings.from_environment(environment | {"HANDRAIL_AMQP_URL": link.url})
    urls = [
        await serve(review_app(settings), at) for at in (environment["HANDRAIL_REVIEW_URL"], None)
    ]
    async with httpx2.AsyncClient(timeout=90, verify=False) as http:
        yield Site(http, urls, token, link)


async def test_a_key_takes_only_its_own_agents_and_users_messages(
    site, environment, serve, tmp_path
):
    (tmp_path / "resumed_tools.py").write_text(TOOLS)
    (tmp_path / "handrail.toml").write_text('tools = ["resumed_tools.py"]')
    runner = await serve(tools_app(ToolsSettings.from_environment()))
    ours, for_bob = await site.key("desk"), await site.key("desk", users=["b*"])
    # `chat` is also the graph_id of a call that has no agent.
    other, service = await site.key("chat"), environment["HANDRAIL_SERVICE_KEY"]

    async def call(key, name):
        ids = {"session_id": "run", "tool_call_id": key[-9:] + name, "user_id": "alice"}
        body = ids | {"name": name, "resume_queue": "desk"}
        result = await site.post(key, "/api/tools/call", body, url=runner)
        return json.loads(result["output"])["operation_id"]

    # All of this is sent before any worker has asked for the queue.
    await site.approved(ours, "alices")
    await site.approved(ours, "bobs", "bob")
    await site.approved(other, "others")
    await site.approve(refund := await call(ours, "refund"))
    exports = [await call(key, "export") for key in (ours, other, service)]

    assert set(await site.take_all(for_bob, 1)) == {"bobs"}
    assert set(await site.take_all(ours, 3, replica=1)) == {"alices", refund, exports[0]}
    others = await site.take_all(other, 2)
    assert set(others) == {"others", exports[1]}
    assert set(await site.take_all(service, 1)) == {exports[2]}
    assert await site.take(service, wait=0) == {}
    assert await site.answer(ours, "done", *others.values()) == []

    for key, queue in ((ours, "another"), (ours, "tool-runner"), (service, "tool-runner")):
        for verb in ("take", "renew", "done"):
            await site.post(key, f"/api/resumes/{queue}/{verb}", {"receipts": []}, expect=403)
    await site.post(service, "/api/resumes/dèsk/take", expect=422)


async def test_a_message_comes_back_until_it_is_done(site, amqp_url, monkeypatch):
    monkeypatch.setattr(commands, "REREAD_SECONDS", 0.05)
    key = await site.key("desk")
    assert await site.take(key, wait=0) == {}
    publisher = broker.Publisher([amqp_url])
    about = dict.fromkeys(("user_id", "graph_id", "graph_exec_id", "node_exec_id"), "\0")
    unstorable = about | {"graph_version": 1, "status": "APPROVED", "waiting": 0}
    for junk in (b"not JSON", json.dumps(unstorable).encode()):
        await publisher.publish_resume("desk", junk)
    await publisher.close()
    await asyncio.gather(*(site.approved(key, id) for id in ("done", "renewed", "dropped")))

    monkeypatch.setattr(commands, "LEASE", timedelta(0))

    async def all_three():
        return len(taken := await site.take(key)) == 3 and taken

    first = await eventually(all_three)
    monkeypatch.undo()
    assert await site.answer(key, "done", first["done"], "made up") == [first["done"]]
    assert await site.answer(key, "renew", first["renewed"]) == [first["renewed"]]
    again = await site.take(key, replica=1)
    assert set(again) == {"dropped"}
    # Its first holder can no longer end it under the second.
    assert await site.answer(key, "done", first["dropped"]) == []
    assert await site.answer(key, "renew", *again.values()) == [again["dropped"]]
    assert await site.take(key, wait=0) == {}


async def test_a_consumer_over_amqp_keeps_its_own_queue_beside_one_over_http(site, amqp_url):
    key = await site.key("desk", queues=["desk", "backend"])
    assert await site.take(key, wait=0) == {}
    for queue in ("backend", "desk"):
        await site.approved(key, f"for {queue}", queue=queue)

    assert set(await site.take_all(key, 1)) == {"for desk"}
    async with await broker.connect([amqp_url]) as connection:
        queue = await broker.open_resume_queue(connection, "backend", 1)
        message = await eventually(lambda: queue.get(fail=False))
    assert json.loads(message.body)["node_exec_id"] == "for backend"
    assert await site.take(key, wait=0) == {}


async def test_workers_on_two_replicas_miss_no_message_when_the_broker_is_lost(site):
    key, count, handled = await site.key("desk"), 30, set()

    async def work(replica):
        while len(handled) < count:
            taken = await site.take(key, wait=0.5, limit=4, replica=replica)
            handled.update(taken)
            await site.answer(key, "done", *taken.values())

    async def decide():
        await asyncio.gather(*(site.approved(key, f"r{n}") for n in range(count // 2)))
        await eventually(lambda: handled)
        site.broker.cut()
        await asyncio.gather(*(site.approved(key, f"r{n}") for n in range(count // 2, count)))

    async with asyncio.timeout(60):
        await asyncio.gather(decide(), work(0), work(0), work(1))
    assert handled == {f"r{n}" for n in range(count)}
