"""A voucher, against a shop's budget for the day."""

import asyncio
import itertools
import time

from tests.chaos.calls import UsersCall
from tests.chaos.cast import FINANCE

VOUCHERS_TO_A_SHOP = 8


class Shops:
    """After midnight, vouchers go to the shops that have used up yesterday's budget."""

    def __init__(self, midnight):
        self._midnight = midnight
        self._counts = itertools.count(), itertools.count()

    def next(self):
        count = next(self._counts[time.time() >= self._midnight])
        return f"shop-{count // VOUCHERS_TO_A_SHOP}"


class Voucher(UsersCall):
    tool = "voucher"

    def __init__(self, client, number, seed, shops):
        super().__init__(client, number, seed)
        self.arguments = {"order": self.order, "amount": self.chance.randint(1, 700)}
        self.arguments |= {"shop": shops.next()}

    async def review(self, id):
        # So that some wait over midnight.
        await asyncio.sleep(self.chance.uniform(0, 2))
        await self.vote(id, self.chance.choice(FINANCE), approved=self.chance.random() < 0.8)
