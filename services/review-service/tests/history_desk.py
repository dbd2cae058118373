"""Short ways to send events to a review service, and to read its run history."""

import json

from tests.harness import eventually

NDJSON = {"Content-Type": "application/x-ndjson"}


def run_event(status="RUNNING", run="run", **fields):
    ids = {"id": run, "user_id": "alice", "graph_id": "graph"}
    return {"event_type": "graph_execution_update", **ids, "status": status, **fields}


def step_event(step="s1", status="RUNNING", run="run", **fields):
    ids = {"user_id": "alice", "graph_id": "graph", "graph_exec_id": run, "node_exec_id": step}
    return {
        "event_type": "node_execution_update",
        **ids,
        "node_id": "send",
        "status": status,
    } | fields


def statuses(snapshot):
    return [(step["node_exec_id"], step["status"]) for step in snapshot["steps"]]


class History:
    """Calls as a `Desk` does, or with an agent's key."""

    def __init__(self, desk):
        self.desk = desk
        self._fences = 0

    async def call(self, who, method, path, expect=200, headers=None, **options):
        __tracebackhide__ = True
        url = f"{self.desk.url}/api{path}"
        response = await self.desk.send(who, method, url, headers=headers, **options)
        assert response.status_code == expect, response.text[:2000]
        return response.json()

    async def key(self, agent, **scope):
        return (await self.call("root", "POST", "/keys", 201, json={"agent": agent, **scope}))[
            "key"
        ]

    async def send(self, *events, who="service", expect=202):
        lines = "\n".join(e if isinstance(e, str) else json.dumps(e) for e in events)
        return await self.call(who, "POST", "/events", expect, NDJSON, content=lines)

    async def record(self, *events, who="service"):
        """Send events, and wait until they and all before them are recorded."""
        if events:
            await self.send(*events, who=who)
        self._fences += 1
        fence = f"fence-{id(self)}-{self._fences}"
        await self.send(run_event(run=fence, user_id="fence"))
        await eventually(lambda: self.open(fence))

    async def open(self, run="run", who="service", expect=200, **query):
        return await self.call(who, "GET", f"/runs/{run}", expect, params=query)

    async def runs(self, who="service", **query):
        page = await self.call(who, "GET", "/runs", params=query)
        return [run for run in page["items"] if run["user_id"] != "fence"]

    async def ids(self, who="service", **query):
        return [run["graph_exec_id"] for run in await self.runs(who, **query)]

    async def shows(self, *expected, run="run"):
        async def is_so():
            snapshot = await self.open(run)
            assert statuses(snapshot) == list(expected)
            return snapshot

        return await eventually(is_so)
