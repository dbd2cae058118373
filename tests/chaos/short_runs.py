"""An agent that sends a short run over HTTP, and its owner, who opens it half way through."""

import asyncio
import itertools
from functools import partial

from tests.chaos.client import rest
from tests.chaos.watchers import Visitor

OWNER = "owner-of-runs"
STEPS = 6


async def keep_running(client, company, enough):
    for number in itertools.count():
        await ShortRun(client, company, f"run-{number}").run()
        if await rest(1, enough):
            return


class ShortRun:
    def __init__(self, client, company, id):
        self._client = client
        self._company = company
        self._id = id

    async def run(self):
        """Returns once the history holds its end, and so all that was confirmed before it."""
        await self._publish("graph_execution_update", "RUNNING")
        await self._take_steps(range(STEPS // 2))
        async with asyncio.TaskGroup() as group:
            group.create_task(self._take_steps(range(STEPS // 2, STEPS)))
            opened = await self._open(lambda snapshot: snapshot["cursor"])
        browser = _Continuing(self._client, self._id, opened["cursor"])
        async with asyncio.TaskGroup() as group:
            group.create_task(browser.until_the_end())
            await browser.be_told(
                partial(self._publish, "graph_execution_update", "COMPLETED", None)
            )
        ended = await self._open(lambda snapshot: snapshot["run"]["status"] == "COMPLETED")
        seen = {"opened": _steps(opened), "live": browser.steps, "recovered": browser.recovered}
        seen |= {"sent": [*map(str, range(STEPS))], "recorded": _steps(ended)}
        self._client.journal.note("short run", id=self._id, complete=ended["complete"], **seen)

    async def _take_steps(self, numbers):
        for step in map(str, numbers):
            await self._publish("node_execution_update", "COMPLETED", step)

    async def _publish(self, kind, status, step=None, repeat=0):
        event = {"event_type": kind, "user_id": OWNER, "graph_id": "runs", "status": status}
        event |= {"event_id": f"{self._id}/{step}/{status}/{repeat}"}
        if step:
            event |= {"graph_exec_id": self._id, "node_id": "step", "node_exec_id": step}
        else:
            event |= {"id": self._id}
        await self._company.publish(self._client, event)

    async def _open(self, is_ready):
        while True:
            answer = await self._client.send(f"/runs/{self._id}", self._client.cluster.token(OWNER))
            if self._client.expect(answer, 200, 404) and is_ready(answer.json()):
                return answer.json()
            await asyncio.sleep(0.1)


class _Continuing(Visitor):
    """Subscribes from a snapshot's cursor."""

    def __init__(self, client, run_id, cursor):
        super().__init__(client, OWNER, run_id, cursor, client.chance.randrange(2))
        self.steps, self.recovered = [], True

    def take(self, frame):
        if frame.get("recovered") is False:
            self.recovered = False
        elif frame["method"] == "node_execution_event":
            self.steps.append(frame["data"]["node_exec_id"])
        if not self.recovered or frame["method"] == "graph_execution_event":
            self.has_ended.set()


def _steps(snapshot):
    return [step["node_exec_id"] for step in snapshot["steps"]]
