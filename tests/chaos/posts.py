"""A post in public, by an agent that may have read an outsider's page in the same run."""

import asyncio
import json

from tests.chaos.calls import AgentsCall
from tests.chaos.cast import FINANCE

PLANS = ("read first", "no read", "read first", "race")


class Post(AgentsCall):
    tool = "post"

    def __init__(self, client, number, seed, company, ordinal):
        super().__init__(client, number, seed, company, is_resumed=True)
        self.arguments = {"order": self.order}
        self.plan = PLANS[ordinal % len(PLANS)]

    @property
    def body(self):
        return super().body | {"session_id": f"run-of-{self.order}"}

    async def run(self):
        if self.plan == "read first":
            await self._read_page()
        await asyncio.gather(super().run(), *([self._read_page()] if self.plan == "race" else []))

    async def review(self, id):
        await self.vote(id, self.chance.choice(FINANCE))

    async def _read_page(self):
        read = {"tool_call_id": f"read-{self.order}", "name": "fetch_page", "arguments": {}}
        self.note("reading", order=self.order)
        while True:
            body = self.body | read | {"resume_queue": None}
            answer = await self.as_caller("/tools/call", body, replica=self.chance.randrange(2))
            if not self.client.expect(answer, 200):
                return
            if json.loads(answer.json()["output"])["type"] == "result":
                self.note("read", order=self.order)
                return
            await asyncio.sleep(1)
