"""A transfer, whose tool a deploy changes while it waits, and which may crash its worker."""

from tests.chaos.calls import AgentsCall
from tests.chaos.cast import FINANCE
from tests.chaos.client import rest

CRASHES, CRASHES_IN = {1: "after", 2: "before"}, 25
LONGEST_WAIT = 20


class Transfer(AgentsCall):
    tool = "transfer"

    def __init__(self, client, number, seed, company, ordinal, deploys):
        super().__init__(client, number, seed, company, is_resumed=True)
        self.arguments = {"order": self.order, "amount": self.chance.randint(1, 700)}
        self.arguments |= {"crashes": CRASHES.get(ordinal % CRASHES_IN, "")}
        self.awaits_a_deploy = ordinal % 2 == 0
        self.deploys = deploys

    async def review(self, id):
        counts = self.client.journal.counts
        awaited = min(counts["deployed"] + self.awaits_a_deploy, self.deploys)
        await rest(LONGEST_WAIT, lambda: counts["deployed"] >= awaited)
        await self.vote(id, self.chance.choice(FINANCE))
