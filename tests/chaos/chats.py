"""An agent that writes an answer, a page that watches it, and one that opens in mid-sentence."""

import asyncio
import itertools

from tests.chaos.client import rest
from tests.chaos.watchers import Visitor

READER = "reader-of-chats"
PIECES_AT_EACH_END = 3
SECONDS_A_PIECE = 0.05


async def keep_chatting(client, company, enough):
    for number in itertools.count():
        await Chat(client, company, f"chat-{number}").run()
        if await rest(2, enough):
            return


class Chat:
    def __init__(self, client, company, id):
        self._client, self._company, self._id = client, company, id
        self._text = ""

    async def run(self):
        first = self._client.chance.randrange(2)
        pages = [_Page(self._client, READER, self._id, "start", first + n) for n in (0, 1)]
        await self._publish("node_execution_update", "start", status="RUNNING")
        async with asyncio.TaskGroup() as group:
            for page in pages:
                group.create_task(page.until_the_end())
                while not any(page.connections):
                    await self._write()
                for _ in range(PIECES_AT_EACH_END):
                    await self._write()
            for page in pages:
                await page.be_told(self._end)
        seen = [connection for page in pages for connection in page.connections]
        self._client.journal.note("chat", id=self._id, text=self._text, connections=seen)

    async def _write(self):
        offset, piece = len(self._text), f"{len(self._text)} é😀 "
        self._text += piece
        await self._publish("text_delta", offset, offset=offset, text=piece)
        await asyncio.sleep(SECONDS_A_PIECE)

    async def _end(self, repeat):
        whole = {"status": "COMPLETED", "output_data": {"text": [self._text]}}
        await self._publish("node_execution_update", f"end/{repeat}", **whole)

    async def _publish(self, kind, name, **more):
        event = {"event_type": kind, "event_id": f"{self._id}/{name}", "user_id": READER}
        event |= {"graph_id": "chats", "graph_exec_id": self._id}
        event |= {"node_id": "answer", "node_exec_id": "answer"}
        await self._company.publish(self._client, event | more)


class _Page(Visitor):
    wants_text = True

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.connections = []
        """What each of its sockets got: pieces, and then the `whole` text."""

    def take(self, frame):
        method, data = frame["method"], frame["data"]
        if self.has_ended.is_set():
            return
        if method == "subscribe_graph_execution":
            self.connections.append([])
        elif method == "text_delta":
            self.connections[-1].append({"offset": data["offset"], "text": data["text"]})
        elif method == "node_execution_event" and data["status"] == "COMPLETED":
            self.connections[-1].append({"whole": data["output_data"]["text"]})
            self.has_ended.set()
