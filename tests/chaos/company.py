"""What an admin does meanwhile: rotating agents' keys, stopping agents and erasing customers."""

import asyncio
import itertools
from functools import partial

from tests.chaos.cast import AGENTS, RESUME_QUEUE, SECONDS_TO_TAKE_HOLD
from tests.chaos.client import rest
from tests.harness import eventually

SECONDS_BETWEEN = 5


class Company:
    def __init__(self, client, stop_seconds):
        self.latest_payout = None
        self.is_done = False
        self._client, self._stop_seconds = client, stop_seconds
        self._note = client.journal.note
        self._keys = {}

    async def open(self):
        for agent in AGENTS:
            await self._give_key(agent)

    async def send_as(self, agent, client, path, body=None, **how):
        """With the agent's key, and again with its next if that one is revoked meanwhile."""
        while True:
            key = self._keys[agent]
            answer = await client.send(path, key["key"], body, **how)
            if answer.status != 401 or key is self._keys[agent]:
                return answer

    async def publish(self, client, event):
        answer = await self.send_as(AGENTS[0], client, "/events", event)
        assert answer.status == 202, answer.content

    async def keep_running(self, enough):
        """Each chore is done at least once, and none is left half done."""

        async def repeat(chore):
            for number in itertools.count():
                await chore(number)
                if await rest(SECONDS_BETWEEN, enough):
                    return

        await eventually(lambda: self.latest_payout)
        chores = self._rotate_key, partial(self._stop, enough), self._erase
        await asyncio.gather(*map(repeat, chores))
        self.is_done = True

    async def lift_stops(self):
        """All of them, because a request that was repeated may have made two."""
        for stop in await self._client.everything("/stops"):
            self._note("lifting", reason=stop["reason"])
            await self._ask(f"/stops/{stop['id']}", method="DELETE")

    async def _give_key(self, agent):
        self._keys[agent] = await self._ask(
            "/keys", {"agent": agent, "queues": [RESUME_QUEUE]}, 201
        )

    async def _rotate_key(self, number):
        old = self._keys[agent := AGENTS[number % len(AGENTS)]]
        await self._give_key(agent)
        await self._ask(f"/keys/{old['id']}", method="DELETE")
        self._note("revoked", key=old["id"])
        # Using it meanwhile keeps it in the replicas' caches.
        using = asyncio.create_task(self._try(old))
        await asyncio.sleep(SECONDS_TO_TAKE_HOLD)
        for where, status in await self._try(old):
            self._note("revoked key tried", key=old["id"], where=where, status=status)
        await using

    async def _try(self, key):
        async def at(path, replica):
            answer = await self._client.send_once(path, key["key"], replica=replica)
            return f"{path} on replica {replica + 1}", answer and answer.status

        paths = ("/keys/self", "/tools")
        return await asyncio.gather(*(at(path, replica) for path in paths for replica in (0, 1)))

    async def _stop(self, enough, number):
        stop = {"agent": AGENTS[number % len(AGENTS)], "reason": f"Stop number {number}."}
        self._note("stopping", **stop)
        await self._ask("/stops", stop, 201)
        self._note("stopped", **stop)
        await rest(self._stop_seconds, enough)
        await self.lift_stops()

    async def _erase(self, _):
        """The customer of the latest payout, which is usually still on its way."""
        payout = self.latest_payout
        self._note("erasing", user=payout.user)
        erasure = await self._ask("/erasures", {"user_id": payout.user, "reason": "Asked"}, 202)
        while erasure["status"] != "done":
            await asyncio.sleep(1)
            erasure = await self._ask(f"/erasures/{erasure['id']}")
        self._note("erased", user=payout.user)
        answer = await self.send_as(payout.agent, self._client, "/tools/call", payout.body)
        self._note("erased call repeated", order=payout.order, status=answer.status)

    async def _ask(self, path, body=None, status=200, method=None):
        answer = await self._client.send(path, self._client.admin, body, method=method)
        assert answer.status == status, f"{answer.request}: {answer.status} {answer.content}"
        return answer.json()
