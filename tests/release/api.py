"""The REST routes and the socket, as plain JSON."""

import asyncio
import contextlib
import json
import os

import asyncpg
from websockets.asyncio.client import connect

from deploy.tests.review_loop import next_frame
from tests.harness import eventually
from tests.harness.queues import consume

GROUPS = {"fay": ["finance"], "fred": ["finance"], "sam": ["support"], "dora": ["directors"]}
OWNER = "alice"


class Api:
    """`who` is a user, of whom `admin` is an admin. None is a service."""

    def __init__(self, http, token, settings=os.environ):
        self.http, self.mint, self._settings = http, token, settings

    def url(self, service):
        return self._settings[f"HANDRAIL_{service.upper()}_URL"]

    def token(self, who, for_tools=False):
        if who is None:
            return self._settings["HANDRAIL_SERVICE_KEY"]
        return self.mint(who, GROUPS.get(who, ()), admin=who == "admin", for_tools=for_tools)

    async def send(self, method, path, body=None, who=None, expect=200, headers=None, **query):
        url = self.url("tools" if path.startswith(("/api/tools", "/mcp")) else "review") + path
        token = self.token(who, for_tools=path.endswith(("/tools/call", "/cancel")))
        headers = {"Authorization": f"Bearer {token}", **(headers or {})}
        options = {"json": body, "params": query or None, "headers": headers}
        answer = await self.http.request(method, url, **options)
        assert answer.status_code == expect, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None

    async def get(self, path, who=None, **options):
        return await self.send("GET", path, None, who, **options)

    async def post(self, path, body=None, who=None, **options):
        return await self.send("POST", path, body, who, **options)

    async def ask(self, review_id, data, node="mail", expect=200, wait=0, **fields):
        ids = {"node_exec_id": review_id, "node_id": node, "graph_exec_id": f"run-{review_id}"}
        body = {"user_id": OWNER, "graph_id": "shop", "input_data": data, "editable": True}
        return await self.post("/api/review/request", ids | body | fields, expect=expect, wait=wait)

    async def review(self, review_id, **options):
        return await self.get(f"/api/review/items/{review_id}", **options)

    async def vote(self, review_id, who=OWNER, approved=True, expect=200, **fields):
        """Answers with the review, or with the error."""
        if "digest" not in fields:
            fields["digest"] = (await self.review(review_id))["digest"]
        body = {"reviews": [{"node_exec_id": review_id, "approved": approved, **fields}]}
        answer = await self.post("/api/review/action", body, who, expect=expect)
        return answer["reviews"][0] if expect == 200 else answer

    async def pending(self, who):
        reviews = await self.get("/api/review/pending", who, page_size=100)
        return [review["node_exec_id"] for review in reviews]

    async def ids(self, path, who, **query):
        return {each["node_exec_id"] for each in (await self.get(path, who, **query))["items"]}

    async def erase(self, **what):
        erasure = await self.post("/api/erasures", what | {"reason": "Asked"}, "admin", expect=202)

        async def is_done():
            found = await self.get(f"/api/erasures/{erasure['id']}", "admin")
            assert found["status"] == "done", found["waiting_for"]
            return True

        await eventually(is_done, timeout=30)

    async def execute(self, statement):
        connection = await asyncpg.connect(self._settings["HANDRAIL_DATABASE_URL"])
        await connection.execute(statement)
        await connection.close()

    async def report(self, review_id, status, **options):
        path = f"/api/review/items/{review_id}/outcome"
        return await self.post(path, {"status": status}, **options)

    async def assert_trail(self, review_id, *events):
        async def is_chained():
            page = await self.get("/api/review/audit", "admin", node_exec_id=review_id)
            assert tuple(record["event"] for record in page["items"]) == events
            return True

        await eventually(is_chained, timeout=30)

    async def call(self, call_id, name, arguments, expect=200):
        """Answers with what a model would read, or with the error."""
        body = {"session_id": "chat", "tool_call_id": call_id, "name": name, "arguments": arguments}
        answer = await self.post("/api/tools/call", body, OWNER, expect=expect)
        return json.loads(answer["output"]) if expect == 200 else answer

    async def start(self, *call):
        return (await self.call(*call))["operation_id"]

    async def operation(self, operation_id, once):
        async def reached():
            operation = await self.get(f"/api/tools/operations/{operation_id}")
            assert operation["status"] == once, operation
            return operation

        return await eventually(reached, timeout=30)

    async def resume_messages(self, queue, count):
        name = f"handrail.resume.{queue}"
        return await consume(self.url("amqp"), name, lambda found: len(found) == count)

    @contextlib.asynccontextmanager
    async def watching(self, run_id, since):
        """The socket, and the reply to its subscription."""
        async with connect(f"{self.url('gateway')}?token={self.token(OWNER)}") as socket:
            method, data = "subscribe_graph_execution", {"graph_exec_id": run_id, "since": since}
            await socket.send(json.dumps({"method": method, "data": data}))
            yield socket, await next_frame(socket, method)


async def node_events(socket, count):
    async with asyncio.timeout(60):
        return [await next_frame(socket, "node_execution_event") for _ in range(count)]
