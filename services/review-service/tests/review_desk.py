"""Short ways to call a review service, and to read what it wrote and published."""

from io import BytesIO
from json import dumps, loads

import aiohttp
import httpx2

from tests.harness import eventually
from tests.harness.queues import consume
from tests.harness.services import SERVICE_KEY

REFUNDS = """
[[policy]]
name = "never"
nodes = ["refund"]
when = "data.amount > 100000"
action = "deny"

[[policy]]
name = "large"
nodes = ["refund"]
when = "data.amount > 500"
reviewers = ["group:finance", "user:cfo"]
quorum = 2

[[policy]]
name = "tiny"
nodes = ["refund"]
when = "data.amount < 1"
action = "allow"

[[policy]]
name = "other"
nodes = ["refund"]
reviewers = ["group:support"]
allow_grants = true
"""
BUDGET = """
[[total]]
name = "refunded"
nodes = ["refund"]
sum = "data.amount"
per = ["agent"]
window = "24h"

[[policy]]
name = "over"
nodes = ["refund"]
when = "totals.refunded > 2000"
reviewers = ["group:finance"]

[[policy]]
name = "large"
nodes = ["refund"]
when = "data.amount > 500"
reviewers = ["group:support"]

[[policy]]
name = "small"
nodes = ["refund"]
action = "allow"
"""
GROUPS = {"fay": ["finance"], "finn": ["finance"], "sam": ["support"], "dee": ["directors"]}


class Desk:
    """Calls as a user by name (with the groups in GROUPS; `root` is an admin), or as `service`."""

    def __init__(self, url, token):
        self.url = url
        self.token = token
        self.http = httpx2.AsyncClient(base_url=f"{url}/api/review", timeout=90, verify=False)
        # For `send`, where httpx would take as much CPU as the service does.
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def close(self):
        await self.http.aclose()
        await self._session.close()

    def headers(self, who):
        if who == "service":
            return {"Authorization": f"Bearer {SERVICE_KEY}"}
        if not who.startswith(("eyJ", "hr_")):
            who = self.token(who, GROUPS.get(who, ()), admin=who == "root")
        return {"Authorization": f"Bearer {who}"}

    async def send(self, who, method, path, json=None, content=None, params=None, headers=None):
        """As httpx would. `path` is a URL, or lies under /api/review."""
        url = path if path.startswith("http") else f"{self.url}/api/review{path}"
        if json is not None:
            content = dumps(json, ensure_ascii=False, separators=(",", ":"))
        async with self._session.request(
            method,
            f"{url}?{httpx2.QueryParams(params)}",
            data=content and BytesIO(content.encode()),
            headers=self.headers(who) | {"Content-Type": "application/json"} | (headers or {}),
        ) as answer:
            body = await answer.read()
        return httpx2.Response(answer.status, headers=answer.raw_headers, content=body)

    async def call(self, who, method, path, body=None, expect=200, **query):
        """The parsed answer, or with `expect=None` the response."""
        __tracebackhide__ = True
        response = await self.send(who, method, path, json=body, params=query)
        if expect is None:
            return response
        assert response.status_code == expect, response.text[:2000]
        return response.json()

    async def get(self, who, path, **options):
        return await self.call(who, "GET", path, **options)

    async def request(self, review_id="r1", data=None, expect=200, wait=0, **fields):
        body = request_body(review_id, data, **fields)
        return await self.call("service", "POST", "/request", body, expect, wait=wait)

    async def refund(self, review_id, amount, **fields):
        """The review of a refund."""
        fields = {"node_id": "refund", "editable": True} | fields
        return (await self.request(review_id, {"amount": amount}, **fields))["review"]

    async def act(self, who, *items, expect=200):
        return await self.call(who, "POST", "/action", {"reviews": list(items)}, expect)

    async def vote(self, who, review_id="r1", approved=True, expect=200, **fields):
        """The review afterwards, or the error."""
        item = {"node_exec_id": review_id, "approved": approved, **fields}
        answer = await self.act(who, item, expect=expect)
        return answer["reviews"][0] if expect == 200 else answer

    async def review(self, review_id="r1", who="service"):
        return await self.get(who, f"/items/{review_id}")

    async def pending(self, who, **query):
        return ids(await self.get(who, "/pending", **query))

    async def metric(self, name):
        text = (await self.http.get(f"{self.url}/metrics")).text
        return next(float(x.split()[1]) for x in text.splitlines() if x.startswith(f"{name} "))

    async def reload(self, text):
        """Save a right file, and wait until this replica has it in force."""
        loaded = "handrail_config_loaded_timestamp_seconds"
        before = self.health.registry.get_sample_value(loaded)
        self.file.write_text(text)
        self.health.reload_asked.set()
        await eventually(lambda: self.health.registry.get_sample_value(loaded) > before)

    async def apply(self, who="root", expect=200, **body):
        return await self.call(who, "POST", f"{self.url}/api/policies/apply", body, expect)

    async def has_waiters(self, count):
        async def reached():
            return await self.metric("handrail_review_waiters") == count

        await eventually(reached)


def request_body(review_id, data=None, **fields):
    return {
        "user_id": "alice",
        "node_id": "send",
        "node_exec_id": review_id,
        "graph_exec_id": "run",
        "graph_id": "graph",
        "input_data": {"amount": 10} if data is None else data,
        **fields,
    }


def ids(reviews):
    return [review["node_exec_id"] for review in reviews]


async def total(desk, review_id):
    return (await desk.review(review_id, "root"))["totals"]["refunded"]


async def audit_trail(sql, review_id):
    rows = await sql.fetch(
        "SELECT body, content FROM audit_records WHERE node_exec_id = $1 ORDER BY id", review_id
    )
    return [loads(row["body"]) | loads(row["content"] or "{}") for row in rows]


async def audited(sql, review_id):
    return [record["event"] for record in await audit_trail(sql, review_id)]


async def resumes(amqp_url, count, queue="agents"):
    return await consume(amqp_url, f"handrail.resume.{queue}", lambda got: len(got) >= count)
