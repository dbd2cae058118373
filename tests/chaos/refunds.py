"""A refund, which a user's own token asks for."""

import asyncio

from tests.chaos.calls import UsersCall
from tests.chaos.cast import FINANCE

PLANS = {
    "approve": 50,
    "edit": 20,
    "reject": 12,
    "approve and reject": 8,
    "two edits": 6,
    "cancel": 4,
}


class Refund(UsersCall):
    tool = "refund"

    def __init__(self, client, number, seed):
        super().__init__(client, number, seed)
        self.arguments = {"order": self.order, "amount": self.chance.randint(1, 700)}
        self.plan = self.chance.choices(list(PLANS), list(PLANS.values()))[0]
        self.people = self.chance.sample(FINANCE, 3)
        self.edits = self.chance.sample(range(1, 701), 2)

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
