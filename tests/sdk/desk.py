"""The refund desk example's stack, served on the test's loop, and the people who use it."""

import asyncio
import json
import sqlite3
from contextlib import closing

import httpx2
from websockets.asyncio.client import connect

from handrail.models import ActionItem
from handrail.review import ReviewClient
from handrail_cli.client import Client
from tests.harness import ROOT, eventually

EXAMPLE = ROOT / "examples/refund_desk"
OWNER = "owner"
REFUND = {"order_id": "A-1042", "amount": 100}
EDITED = {"order_id": "A-1042", "amount": 40}


def _app(name):
    if name == "review":
        from handrail_review.app import create_app
        from handrail_review.settings import ReviewSettings as Settings
    elif name == "tools":
        from handrail_tools.app import create_app
        from handrail_tools.settings import ToolsSettings as Settings
    else:
        from handrail_gateway.app import create_app
        from handrail_gateway.settings import GatewaySettings as Settings
    return create_app(Settings.from_environment())


class Desk:
    def __init__(self, environment, serve, token, ledger):
        self._environment = environment
        self._serve = serve
        self._token = token
        self._ledger = ledger
        self._urls = {}

    async def start(self, *names):
        for name in names:
            if name not in self._urls:
                at = self._environment[f"HANDRAIL_{name.upper()}_URL"]
                self._urls[name] = await self._serve(_app(name), at=at)

    async def stop(self, *names):
        await asyncio.gather(*(self._serve.stop(self._urls.pop(name)) for name in names))

    async def pending(self, user=OWNER):
        async with ReviewClient(token=self._token(user)) as reviews:
            return await reviews.pending()

    async def waiting(self, user=OWNER):
        """The one review that waits, once there is one."""
        [review] = await eventually(lambda: self.pending(user))
        return review

    async def read(self, review):
        async with ReviewClient() as reviews:
            return await reviews.get(review.node_exec_id)

    async def decide(self, review=None, approved=True, user=OWNER, groups=(), **vote):
        review = await self.read(review or await self.waiting())
        item = ActionItem(
            node_exec_id=review.node_exec_id, approved=approved, digest=review.digest, **vote
        )
        async with ReviewClient(token=self._token(user, groups)) as reviews:
            await reviews.decide(item)
        return review

    async def as_owner(self, method, route, body=None):
        async with Client(token=self._token(OWNER)) as client:
            return await client.ask(method, f"/api/review/{route}", body)

    def refunds(self):
        if not self._ledger.exists():
            return []
        with closing(sqlite3.connect(self._ledger)) as db:
            return [amount for (amount,) in db.execute("SELECT amount FROM refunds ORDER BY id")]

    async def events(self, run_id, until="COMPLETED", user=OWNER):
        """What a browser sees of a run, from its start until it has the status `until`."""
        await self.start("gateway")
        events = []

        async def read():
            url = f"{self._environment['HANDRAIL_GATEWAY_URL']}?token={self._token(user)}"
            # Unread frames that fill the queue would hold up the closing handshake.
            async with connect(url, max_queue=None) as socket:
                data = {"graph_exec_id": run_id, "since": "start"}
                await socket.send(json.dumps({"method": "subscribe_graph_execution", "data": data}))
                async for text in socket:
                    if (frame := json.loads(text))["method"].endswith("_event"):
                        events.append(frame["data"])
                        if "node_id" not in events[-1] and events[-1]["status"] == until:
                            return events
            raise AssertionError(f"The socket closed after {events}")

        async def ready():
            async with httpx2.AsyncClient(verify=False) as http:
                return (await http.get(f"{self._urls['gateway']}/readyz")).is_success

        await eventually(ready)
        return await asyncio.wait_for(read(), 60)


def statuses(events, node_id=None):
    """The statuses of the run, or of its steps named `node_id`."""
    return [event["status"] for event in events if event.get("node_id") == node_id]
