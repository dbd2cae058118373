"""One tool call over plain HTTP, from its first attempt to its result, reviewers included."""

import asyncio
import json
import random

from tests.chaos.cast import AGENTS, FINAL, GROUPS, RESUME_QUEUE, USERS


def session_of(user):
    return f"desk-of-{user}"


class Call:
    """A subclass sets `tool`, `user` and `arguments`, and has `review` and `as_caller`."""

    agent = resume_queue = None

    def __init__(self, client, number, seed):
        self.chance = random.Random(f"{seed}/{number}")
        self.order = f"order-{number}"
        self.sent_twice = self.chance.random() < 0.3
        self.sent_late = self.chance.random() < 0.3
        self.client = client
        self.note = client.journal.note

    async def run(self):
        about = {"tool": self.tool, "user": self.user, "agent": self.agent}
        about |= {"resume_queue": self.resume_queue}
        self.note("call", order=self.order, **about, arguments=self.arguments)
        replicas = (0, 1) if self.sent_twice else (None,)
        ids = await asyncio.gather(*map(self.call, replicas))
        if id := next(filter(None, ids), None):
            await self.review(id)
            await self.follow(id)
        if self.sent_late:
            await self.call()

    @property
    def body(self):
        body = {"session_id": session_of(self.user), "tool_call_id": self.order}
        return body | {"name": self.tool, "arguments": self.arguments}

    async def call(self, replica=None):
        """The id of its operation, if it has still to end."""
        while True:
            answer = await self.as_caller("/tools/call", self.body, replica=replica)
            if not self.client.expect(answer, 200, 410):
                self.note("gone", order=self.order)
                return None
            output = json.loads(answer.json()["output"])
            if not await self.must_repeat(output):
                self.note("answer", order=self.order, output=output)
                return output.get("operation_id")

    async def must_repeat(self, output):
        """Waits out a stop."""
        if output.get("stopped"):
            self.note("refused", order=self.order, reason=output["reason"])
            await asyncio.sleep(2)
        return output.get("stopped")

    async def follow(self, id):
        while True:
            answer = await self.as_caller(f"/tools/operations/{id}?wait=6", wait=6)
            if not self.client.expect(answer, 200):
                return
            if (operation := answer.json())["status"] in FINAL:
                if operation.get("erased"):
                    self.note("gone", order=self.order)
                else:
                    output = json.loads(operation["result"]["output"])
                    self.note("result", order=self.order, id=id, output=output)
                return

    async def vote(self, id, person, amount=None, approved=True, replica=None, refusals=()):
        """Read the review and vote on what it shows. True if it still waits afterwards."""
        token = self.token_of(person)
        while (review := await self.read(id, token)) and review["status"] == "WAITING":
            if review.get("tool_changed_at"):
                await self.cancel(id)
                return False
            item = {"node_exec_id": id, "approved": approved, "digest": review["digest"]}
            payload = review["payload"]
            if amount:
                item["reviewed_data"] = payload = payload | {"amount": amount}
            vote = {"order": self.order, "id": id, "voter": person, "approved": approved}
            self.note("vote", **vote, payload=payload)
            body = {"reviews": [item]}
            answer = await self.client.send("/review/action", token, body, replica=replica)
            if self.client.expect(answer, 200, 400, 409, *refusals):
                (review,) = answer.json()["reviews"]
                voters = [each["user_id"] for each in review["votes"]]
                self.note("ack", **vote, payload=payload, status=review["status"], voters=voters)
                return review["status"] == "WAITING"
            if answer.status != 409:
                return answer.status in refusals
        return False

    def token_of(self, person):
        return self.client.cluster.token(person, groups=GROUPS.get(person, ["on-call"]))

    async def cancel(self, id):
        await asyncio.sleep(self.client.chance.uniform(0, 0.5))
        self.note("cancel", order=self.order)
        self.client.expect(await self.as_caller(f"/tools/operations/{id}/cancel", {}), 200, 409)

    async def read(self, id, token):
        """The review, once it exists; None if its call ended without one."""
        misses = 0
        while True:
            answer = await self.client.send(f"/review/items/{id}", token)
            if self.client.expect(answer, 200, 404):
                return answer.json()
            if misses and await self._has_ended(id):
                return None
            misses += 1
            await asyncio.sleep(min(0.5 * misses, 3))

    async def _has_ended(self, id):
        return (await self.as_caller(f"/tools/operations/{id}")).json().get("status") in FINAL


class UsersCall(Call):
    """Made with its user's own token."""

    def __init__(self, client, number, seed, users=USERS):
        super().__init__(client, number, seed)
        self.user = self.chance.choice(users)
        self.token = client.cluster.token(self.user, aud="authenticated")

    async def as_caller(self, path, body=None, **how):
        return await self.client.send(path, self.token, body, **how)


class AgentsCall(Call):
    """Made with an agent's key."""

    def __init__(self, client, number, seed, company, is_resumed=False):
        super().__init__(client, number, seed)
        self.company = company
        self.agent, self.other_agent = self.chance.sample(AGENTS, 2)
        self.user = f"client-{number % 7}"
        self.resume_queue = RESUME_QUEUE if is_resumed else None

    @property
    def body(self):
        return super().body | {"user_id": self.user, "resume_queue": self.resume_queue}

    async def as_caller(self, path, body=None, **how):
        return await self.company.send_as(self.agent, self.client, path, body, **how)
