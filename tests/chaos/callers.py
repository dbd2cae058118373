"""The load of tool calls."""

import asyncio
import itertools

from tests.chaos.client import connected
from tests.chaos.mails import Accounts, Mail
from tests.chaos.payouts import Payout
from tests.chaos.posts import Post
from tests.chaos.refunds import Refund
from tests.chaos.tips import Tip
from tests.chaos.transfers import Transfer
from tests.chaos.vouchers import Shops, Voucher

SHARE_OF_NEWER_CALLS = 0.25
FIRST_NEWER_NUMBER = 1_000_000
FIRST_TIP_NUMBER = 3_000_000


class Callers:
    """Each method begins calls until `enough()`, and then lets them finish."""

    def __init__(self, cluster, journal, company, plan, enough):
        self._cluster, self._journal, self._company = cluster, journal, company
        self._plan, self._enough = plan, enough

    async def of_released_tools(self):
        def call(client, number):
            if number % 2:
                return Payout(client, number, self._plan.seed, self._company)
            return Refund(client, number, self._plan.seed)

        await self._keep_calling(call, (1 - self._plan.tips) * (1 - SHARE_OF_NEWER_CALLS))

    async def of_newer_tools(self, provider, midnight):
        accounts, shops, company = Accounts(provider), Shops(midnight), self._company
        deploys = sum("deploy" in fault.kind for fault in self._plan.faults)

        def call(client, count):
            (ordinal, kind), same = divmod(count, 5), (client, FIRST_NEWER_NUMBER + count)
            match kind:
                case 0:
                    return Transfer(*same, self._plan.seed, company, ordinal, deploys)
                case 1:
                    return Post(*same, self._plan.seed, company, ordinal)
                case 2:
                    return Mail(*same, self._plan.seed, accounts)
            return Voucher(*same, self._plan.seed, shops)

        await self._keep_calling(call, (1 - self._plan.tips) * SHARE_OF_NEWER_CALLS)

    async def of_tips(self):
        def call(client, count):
            return Tip(client, FIRST_TIP_NUMBER + count, self._plan.seed)

        await self._keep_calling(call, self._plan.tips)

    async def _keep_calling(self, call, share):
        plan, numbers, turn = self._plan, itertools.count(), asyncio.Lock()
        clock, due = asyncio.get_running_loop().time, 0

        async def caller(name):
            nonlocal due
            with connected(self._cluster, self._journal, f"{plan.seed}/{share}/{name}") as client:
                while True:
                    async with turn:
                        if self._enough():
                            return
                        # A late loop makes up for a second at most.
                        due = max(due + 1 / (plan.rate * share), clock() - 1 if due else clock())
                        await asyncio.sleep(due - clock())
                    await call(client, next(numbers)).run()
                    self._journal.counts["ended"] += 1

        async with asyncio.TaskGroup() as group:
            for name in range(round(plan.at_once * share)):
                group.create_task(caller(name))
