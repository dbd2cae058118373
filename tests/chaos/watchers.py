"""Executors that publish numbered events, and browsers that watch them and resume."""

import asyncio
import contextlib
import itertools
import json

import websockets

from handrail.events import EventPublisher
from tests.chaos.calls import session_of
from tests.chaos.cast import USERS

EVENTS_A_SECOND = 4
SILENCE_SECONDS = 3


async def keep_publishing(cluster, journal, enough):
    """Each user's events go to the run that also carries the statuses of their calls."""

    async def executor(user):
        event = {"event_type": "node_execution_update", "user_id": user, "status": "COMPLETED"}
        event |= {"graph_id": "chat", "graph_exec_id": session_of(user), "node_id": "step"}
        for number in itertools.count():
            await publisher.publish(event | {"node_exec_id": str(number)})
            journal.note("confirmed", user=user, number=number)
            if enough():
                return
            await asyncio.sleep(1 / EVENTS_A_SECOND)

    async with EventPublisher(cluster.links["clients>rabbitmq"].url, retry_for=300) as publisher:
        await asyncio.gather(*map(executor, USERS))


async def keep_watching(cluster, journal):
    """Until cancelled. Each user has a browser that starts on each gateway."""
    browsers = [Browser(cluster, journal, user, replica) for user in USERS for replica in (0, 1)]
    for browser in browsers:
        journal.note("browser", browser=browser.name, user=browser.user)
    await asyncio.gather(*(browser.run() for browser in browsers))


class Browser:
    wants_text = False

    def __init__(self, cluster, journal, user, replica):
        self._urls = [url.replace("http", "ws", 1) + "/ws" for url in cluster.urls("gateway")]
        self._token = cluster.token(user)
        self._journal = journal
        self._replica = replica
        self.user = user
        self.name = f"{user}/{replica}"
        self.run_id, self.cursor = session_of(user), "start"

    async def run(self):
        for replica in itertools.count(self._replica):
            with contextlib.suppress(OSError, websockets.WebSocketException):
                url = f"{self._urls[replica % 2]}?token={self._token}"
                async with websockets.connect(
                    url, proxy=None, open_timeout=SILENCE_SECONDS, close_timeout=0
                ) as socket:
                    await self._watch(socket)
            await asyncio.sleep(0.3)

    async def _watch(self, socket):
        data = {"graph_exec_id": self.run_id, "since": self.cursor}
        data |= {"text": True} if self.wants_text else {}
        await socket.send(json.dumps({"method": "subscribe_graph_execution", "data": data}))
        while True:
            try:
                text = await _next_frame(socket)
            except TimeoutError:
                await socket.send('{"method":"heartbeat"}')
                text = await _next_frame(socket)
            self.take(frame := json.loads(text))
            if frame["method"] != "notification":
                self.cursor = frame.get("cursor") or self.cursor

    def take(self, frame):
        note = self._journal.note
        match frame["method"]:
            case "subscribe_graph_execution":
                note("subscribed", browser=self.name, recovered=frame.get("recovered"))
            case "node_execution_event":
                event = frame["data"]
                seen = {"node": event["node_id"], "id": event["node_exec_id"]}
                seen |= {"status": event["status"], "event_id": event["event_id"]}
                note("event", browser=self.name, **seen)
            case "heartbeat" | "notification":
                pass
            case _:
                note("surprise", text=f"{self.name} got {frame}")


class Visitor(Browser):
    """Watches one run from a cursor, until a subclass sets `has_ended`."""

    def __init__(self, client, user, run_id, cursor, replica):
        super().__init__(client.cluster, client.journal, user, replica)
        self.run_id, self.cursor = run_id, cursor
        self.has_ended = asyncio.Event()

    async def until_the_end(self):
        async with asyncio.TaskGroup() as group:
            watching = group.create_task(self.run())
            await self.has_ended.wait()
            watching.cancel()

    async def be_told(self, publish_end):
        """A browser that misses the end gets it again, so that the rest is judged."""
        for repeat in itertools.count():
            await publish_end(repeat)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(SILENCE_SECONDS):
                    await self.has_ended.wait()
                return


async def _next_frame(socket):
    # Not `wait_for`, which in Python 3.11 loses a cancellation that comes with a frame.
    async with asyncio.timeout(SILENCE_SECONDS):
        return await socket.recv()
