"""A payout, which an agent asks for with its key, against a budget and in two stages."""

from tests.chaos.calls import AgentsCall
from tests.chaos.cast import marker_of

# Neighbours share an account, so that they race for the last of its budget.
CALLS_TO_AN_ACCOUNT = 20
PLANS = {"approve": 60, "one person twice": 15, "second stage first": 15, "reject": 10}


class Payout(AgentsCall):
    tool = "payout"

    def __init__(self, client, number, seed, company):
        super().__init__(client, number, seed, company)
        account = f"account-{number // CALLS_TO_AN_ACCOUNT}"
        # Two customers share it, and erasing one must not give the other a new budget.
        self.user = f"customer-{self.chance.choice('ab')}-of-{account}"
        self.arguments = {"order": self.order, "amount": self.chance.randint(1, 700)}
        self.arguments |= {"account": account, "note": marker_of(self.order)}
        self.plan = self.chance.choices(list(PLANS), list(PLANS.values()))[0]
        self.is_pried_into = self.chance.random() < 0.1

    async def review(self, id):
        self.company.latest_payout = self
        if self.is_pried_into:
            for path in (f"/tools/operations/{id}", f"/review/items/{id}"):
                answer = await self.company.send_as(self.other_agent, self.client, path)
                self.note("pried", order=self.order, path=path, status=answer.status)
        if not (review := await self.read(id, self.client.admin)) or review["status"] != "WAITING":
            return
        if self.plan == "second stage first":
            await self._vote_too_soon(id, review)
        if not await self.vote(id, "both" if self.plan == "one person twice" else "lee"):
            return
        if self.plan == "one person twice":
            await self.vote(id, "both", refusals=[403])
        await self.vote(id, "ann", approved=self.plan != "reject")
        await self.vote(id, "ben")

    async def _vote_too_soon(self, id, review):
        item = {"node_exec_id": id, "approved": True, "digest": review["digest"]}
        answer = await self.client.send("/review/action", self.token_of("cat"), {"reviews": [item]})
        self.client.expect(answer, 403, 404)
