"""Agents that call `refund`, and people who review it, over plain HTTP."""

import asyncio
import itertools
import json
import random
from contextlib import closing

from tests.chaos.checker import FINAL
from tests.chaos.connections import Connections

USERS = [f"user-{number}" for number in range(8)]
REVIEWERS = ("ann", "ben", "cat")
PATIENCE = 4
PLANS = {
    "approve": 50,
    "edit": 20,
    "reject": 12,
    "approve and reject": 8,
    "two edits": 6,
    "cancel": 4,
}


def session_of(user):
    return f"desk-of-{user}"


class Client:
    """Stays with a replica while it answers, and else repeats the request on the other."""

    def __init__(self, cluster, journal, http, chance):
        self.cluster = cluster
        self.journal = journal
        self.chance = chance
        self._http = http
        self._replicas = {service: chance.randrange(2) for service in ("review", "tools")}

    async def send(self, service, path, token, body=None, wait=0, replica=None):
        if replica is None:
            # Now and then it moves anyway, or a replica that had failed would stay idle.
            replica = self._replicas[service] + (self.chance.random() < 0.1)
        while True:
            url = self.cluster.urls(service)[replica % 2]
            try:
                answer = await self._http.request(
                    url, f"/api/{service}{path}", token, body, PATIENCE + wait
                )
            except OSError:
                pass
            else:
                if answer.status not in (429, 503):
                    self._replicas[service] = replica
                    return answer
            self.journal.counts["retry"] += 1
            replica += 1
            await asyncio.sleep(self.chance.uniform(0.1, 0.6))

    def expect(self, answer, *statuses):
        if answer.status not in statuses:
            self.journal.note(
                "surprise", text=f"{answer.request}: {answer.status} {answer.content}"
            )
        return answer.status == 200


class Refund:
    """One call, from the agent's first attempt to its result, with the reviewers' part in it."""

    def __init__(self, client, number, seed):
        chance = random.Random(f"{seed}/{number}")
        self.order = f"order-{number}"
        self.user = chance.choice(USERS)
        self.arguments = {"order": self.order, "amount": chance.randint(1, 700)}
        self.plan = chance.choices(list(PLANS), list(PLANS.values()))[0]
        self.people = chance.sample(REVIEWERS, 3)
        self.edits = chance.sample(range(1, 701), 2)
        self.sent_twice = chance.random() < 0.3
        self.sent_late = chance.random() < 0.3
        self.client = client
        self.note = client.journal.note
        self.token = client.cluster.token(self.user)

    async def run(self):
        self.note("call", order=self.order, user=self.user, arguments=self.arguments)
        replicas = (0, 1) if self.sent_twice else (None,)
        ids = await asyncio.gather(*map(self.call, replicas))
        if id := next(filter(None, ids), None):
            await self.review(id)
            await self.follow(id)
        if self.sent_late:
            await self.call()

    async def call(self, replica=None):
        body = {"session_id": session_of(self.user), "tool_call_id": self.order}
        body |= {"name": "refund", "arguments": self.arguments}
        answer = await self.client.send("tools", "/call", self.token, body, replica=replica)
        if not self.client.expect(answer, 200):
            return None
        output = json.loads(answer.json()["output"])
        self.note("answer", order=self.order, output=output)
        return output.get("operation_id")

    async def follow(self, id):
        while True:
            answer = await self.client.send("tools", f"/operations/{id}?wait=3", self.token, wait=3)
            if not self.client.expect(answer, 200):
                return
            if (status := answer.json()["status"]) in FINAL:
                output = json.loads(answer.json()["result"]["output"])
                self.note("result", order=self.order, id=id, status=status, output=output)
                return

    async def review(self, id):
        first, second, _ = self.people
        match self.plan:
            case "edit":
                await self.vote(id, first, amount=self.edits[0])
            case "reject":
                await self.vote(id, first, approved=False)
            case "approve and reject":
                await asyncio.gather(
                    self.vote(id, first, replica=0),
                    self.vote(id, second, approved=False, replica=1),
                )
            case "two edits":
                await asyncio.gather(
                    self.vote(id, first, self.edits[0], replica=0),
                    self.vote(id, second, self.edits[1], replica=1),
                )
            case "cancel":
                await asyncio.gather(self.vote(id, first), self.cancel(id))
        for person in self.people:
            if not await self.vote(id, person):
                return

    async def cancel(self, id):
        await asyncio.sleep(self.client.chance.uniform(0, 0.5))
        self.note("cancel", order=self.order)
        answer = await self.client.send("tools", f"/operations/{id}/cancel", self.token, {})
        self.client.expect(answer, 200, 409)

    async def vote(self, id, person, amount=None, approved=True, replica=None):
        """Read the review and vote on what it shows. True if it still waits afterwards."""
        token = self.client.cluster.token(person, groups=["finance"])
        while (review := await self.read(id, token)) and review["status"] == "WAITING":
            item = {"node_exec_id": id, "approved": approved, "digest": review["digest"]}
            payload = review["payload"]
            if amount:
                item["reviewed_data"] = payload = payload | {"amount": amount}
            vote = {"order": self.order, "id": id, "voter": person, "approved": approved}
            self.note("vote", **vote, payload=payload)
            body = {"reviews": [item]}
            answer = await self.client.send("review", "/action", token, body, replica=replica)
            if self.client.expect(answer, 200, 400, 409):
                (review,) = answer.json()["reviews"]
                voters = [each["user_id"] for each in review["votes"]]
                self.note("ack", **vote, payload=payload, status=review["status"], voters=voters)
                return review["status"] == "WAITING"
            if answer.status != 409:
                break
        return False

    async def read(self, id, token):
        """The review, once it exists; None if its call ended without one."""
        while True:
            answer = await self.client.send("review", f"/items/{id}", token)
            if self.client.expect(answer, 200, 404):
                return answer.json()
            operation = await self.client.send("tools", f"/operations/{id}", self.token)
            if operation.json().get("status") in FINAL:
                return None
            await asyncio.sleep(0.5)


async def keep_calling(cluster, journal, seed, rate, at_once, enough):
    """Start `rate` calls a second, `at_once` at most, until `enough()`; then let them finish."""
    numbers = itertools.count()
    turn = asyncio.Lock()

    async def agent(name):
        with closing(Connections()) as http:
            client = Client(cluster, journal, http, random.Random(f"{seed}/agent/{name}"))
            while True:
                async with turn:
                    if enough():
                        return
                    await asyncio.sleep(1 / rate)
                await Refund(client, next(numbers), seed).run()

    async with asyncio.TaskGroup() as group:
        for name in range(at_once):
            group.create_task(agent(name))
