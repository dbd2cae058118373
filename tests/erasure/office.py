"""A company, with short ways to erase and to see what is left."""

import json
import os

from handrail.subscriber import Subscriber
from handrail_gateway.app import create_app
from handrail_gateway.settings import GatewaySettings
from history_desk import NDJSON, step_event
from runner_support import bearer
from tests.harness import eventually
from tests.keys_and_stops.company import SERVICE, Company, fresh


def kinds_left(erasure):
    return [left["kind"] for left in erasure["remaining"]]


def step(id, run="run", user_id="alice", **fields):
    usual = {"user_id": user_id, "graph_id": "shop", "node_id": "mail"}
    return step_event(id, "COMPLETED", run) | usual | fields


class Office(Company):
    async def begin(self, by=None, expect=202, **whom):
        body = {"reason": "Request 4711", **whom}
        return await self.send(by or self.admin, "POST", "/api/erasures", body, expect)

    async def erasure(self, erasure):
        return await self.get(self.admin, f"/api/erasures/{erasure['id']}")

    async def until_done(self, erasure):
        async def is_done():
            now = await self.erasure(erasure)
            assert now["status"] == "done", now
            return now

        return await eventually(is_done)

    async def until_waiting_for(self, erasure, words):
        async def says_so():
            now = await self.erasure(erasure)
            assert (now["status"], words in (now["waiting_for"] or "")) == ("running", True), now
            return now

        return await eventually(says_so)

    async def erase(self, **whom):
        return await self.until_done(await self.begin(**whom))

    async def search(self, text):
        mention = await self.send(self.admin, "POST", "/api/mentions", {"text": text}, 202)
        return await self.until_searched(mention)

    async def until_searched(self, mention):
        async def is_done():
            now = await self.get(self.admin, f"/api/mentions/{mention['id']}")
            assert now["status"] == "done", now
            return now

        return await eventually(is_done)

    async def reject(self, id, **fields):
        await self.approve(id, approved=False, **fields)

    async def report(self, id, status, **fields):
        body = {"status": status, **fields}
        return await self.send(SERVICE, "POST", f"/api/review/items/{id}/outcome", body)

    async def run_reviewed(self, name, arguments=None, note=None, **options):
        """The id of a call that has been approved, and has ended."""
        id = (await self.call(SERVICE, name, arguments, **options))["operation_id"]
        await self.approve(id, message=note)
        await self.ending(id)
        return id

    async def publish(self, *events):
        url, lines = f"{self.urls['review']}/api/events", "\n".join(map(json.dumps, events))
        response = await self.http.post(url, content=lines, headers=bearer(SERVICE) | NDJSON)
        assert response.status_code == 202, response.text

    async def step(self, *ids, **fields):
        await self.publish(step(*ids, **fields))

    async def start_gateway(self):
        url = await self.serve(create_app(GatewaySettings.from_environment(os.environ)))

        async def is_ready():
            return (await self.http.get(f"{url}/readyz")).is_success

        await eventually(is_ready)
        return f"{url}/ws".replace("http", "ws")

    async def replay(self, gateway, run="run"):
        """The events of one of alice's runs that a gateway still has, and its steps' text."""
        await self.step(fence := fresh(), run)
        events = []
        async with Subscriber(self.alice_acting, gateway) as subscriber:
            await subscriber.subscribe_run(
                run, since="start", on_text=lambda _, text: events.append(text)
            )
            async for push in subscriber:
                if push.method in ("node_execution_event", "graph_execution_event"):
                    if push.data.get("node_exec_id") == fence:
                        break
                    events.append(push.data)
        return events

    async def until_recorded(self):
        """Wait until all the events that have been published are in the history."""
        await self.step(fence := fresh(), fence, "fence")
        await eventually(lambda: self.get(SERVICE, f"/api/runs/{fence}"))

    async def until(self, id, field):
        """Wait until a review has this field set."""

        async def is_set():
            return (await self.review(id))[field]

        return await eventually(is_set)
