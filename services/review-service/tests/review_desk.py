"""Short ways to call a review service, and to read what it wrote and published."""

import asyncio
import json

import aio_pika
import httpx2
from click.testing import CliRunner
from structlog.testing import capture_logs

from handrail_cli.main import main
from tests.harness import eventually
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
GROUPS = {"fay": ["finance"], "finn": ["finance"], "sam": ["support"], "dee": ["directors"]}


class Desk:
    """Calls as a user by name (with the groups in GROUPS; `root` is an admin), or as `service`."""

    def __init__(self, url, token):
        self.url = url
        self.token = token
        self.http = httpx2.AsyncClient(
            base_url=f"{url}/api/review",
            timeout=90,
            verify=False,
            limits=httpx2.Limits(max_connections=None),
        )

    def headers(self, who):
        if who == "service":
            return {"Authorization": f"Bearer {SERVICE_KEY}"}
        signed = self.token(who, GROUPS.get(who, ()), admin=who == "root")
        return {"Authorization": f"Bearer {who if who.startswith('eyJ') else signed}"}

    async def call(self, who, method, path, body=None, expect=200, **query):
        """The parsed answer, or with `expect=None` the response."""
        __tracebackhide__ = True
        response = await self.http.request(
            method, path, json=body, params=query, headers=self.headers(who)
        )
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


def invoke(*arguments, fails=False, input=None):
    """The `handrail` command, in this process. It needs a thread if a service shares the loop."""
    # That service's log would mix with the command's output.
    with capture_logs():
        result = CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)
    assert bool(result.exit_code) is fails, result.output
    return result


async def audit_trail(sql, review_id):
    rows = await sql.fetch(
        "SELECT body FROM audit_records WHERE node_exec_id = $1 ORDER BY id", review_id
    )
    return [json.loads(row["body"]) for row in rows]


async def audited(sql, review_id):
    return [record["event"] for record in await audit_trail(sql, review_id)]


async def consume(amqp_url, queue, is_enough, **arguments):
    """The JSON lines of a queue or stream, once it exists and `is_enough` of them have come."""
    lines = []
    async with await aio_pika.connect(amqp_url) as connection, asyncio.timeout(90):
        while True:
            channel = await connection.channel()
            try:
                found = await channel.get_queue(queue)
                break
            except aio_pika.exceptions.ChannelNotFoundEntity:
                await asyncio.sleep(0.05)
        await channel.set_qos(prefetch_count=100)
        async with found.iterator(arguments=arguments) as messages:
            async for message in messages:
                lines += map(json.loads, message.body.splitlines())
                await message.ack()
                if is_enough(lines):
                    break
    return lines


async def resumes(amqp_url, count, queue="agents"):
    return await consume(amqp_url, f"handrail.resume.{queue}", lambda got: len(got) >= count)


async def events_until(amqp_url, is_enough):
    return await consume(amqp_url, "handrail.events.log", is_enough, **{"x-stream-offset": "first"})
