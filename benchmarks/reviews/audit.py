"""What erasable audit records cost a cycle."""

import uuid
from contextlib import AsyncExitStack
from statistics import median

from benchmarks.reviews.cycles import WARMING_SECONDS, Desk
from benchmarks.reviews.servers import Servers
from benchmarks.table import print_table

MOST_COST = 0.1
# Short rounds in many pairs, since the machine's drift is larger than the cost.
PAIRS_A_ROUND = 3


async def _rate(servers: Servers, erasable: bool, seconds: int) -> float:
    """On a fresh service, since one that stood by would record the other's events too."""
    await servers.forget_events()
    async with AsyncExitStack() as stack:
        name, setting = f"audit_{uuid.uuid4().hex}", str(erasable)
        desk = await Desk().open(servers, name, stack, HANDRAIL_AUDIT_ERASABLE=setting)
        await desk.rate(servers.key, servers.owner, "send", WARMING_SECONDS)
        rate = await desk.rate(servers.key, servers.owner, "send", seconds)
        kinds = "SELECT array_agg(DISTINCT content IS NOT NULL) FROM handrail_review.audit_records"
        if await desk.database.fetchval(kinds) != [erasable]:
            raise RuntimeError("The records are not of the kind that was to be measured")
        return rate


async def measure(servers: Servers, rounds: int, seconds: int) -> None:
    rates: dict[bool, list[float]] = {False: [], True: []}
    for pair in range(rounds * PAIRS_A_ROUND):
        for erasable in sorted(rates, reverse=pair % 2 == 1):
            rates[erasable].append(await _rate(servers, erasable, max(1, seconds // 2)))
    rows = [
        [name, f"{median(found):,.0f} ({min(found):,.0f} to {max(found):,.0f})"]
        for name, found in zip(("Permanent", "Erasable"), rates.values(), strict=True)
    ]
    print_table(["Audit records", "Cycles a second (lowest to highest)"], rows)
    costs = [1 - erasable / plain for plain, erasable in zip(*rates.values(), strict=True)]
    verdict = "met" if median(costs) <= MOST_COST else "MISSED"
    print(
        f"Erasable records cost {median(costs):.1%} ({min(costs):.1%} to {max(costs):.1%}) "
        f"of the rate (target {MOST_COST:.0%}: {verdict})\n"
    )
