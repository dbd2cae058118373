"""Whether the list of budgets takes longer when more has been approved."""

import time
from contextlib import AsyncExitStack
from decimal import Decimal
from statistics import median

from benchmarks.reviews.load import Caller
from benchmarks.reviews.seeding import seed
from benchmarks.reviews.servers import Servers
from benchmarks.reviews.totals import AMOUNT, credit, spread_approvals
from benchmarks.table import print_table

FEW, MANY = 10_000, 100_000
AGENTS = 50
SAMPLES = 300


async def measure(servers: Servers) -> None:
    seconds: dict[int, list[float]] = {FEW: [], MANY: []}
    async with AsyncExitStack() as stack:
        ports = {}
        for approvals in seconds:
            url = await servers.database(f"budgets_{approvals}")
            ports[approvals] = (await stack.enter_async_context(servers.service(url))).port
            async with Caller(ports[approvals]) as link:
                await credit(link, servers, agent="agent-0")
                await seed(
                    url, approvals - AGENTS, {"status": "status", "resolution": "resolution"}
                )
            async with Caller(ports[approvals]) as link:
                for number in range(1, AGENTS):
                    await credit(link, servers, agent=f"agent-{number}")
            await spread_approvals(url, approvals // AGENTS)
        links = {n: await stack.enter_async_context(Caller(port)) for n, port in ports.items()}

        for _ in range(SAMPLES):
            for approvals, link in links.items():
                started = time.perf_counter()
                budgets = (await link.call(servers.admin, "/budgets", api="/api"))["items"]
                seconds[approvals].append(time.perf_counter() - started)
                spent = sum(Decimal(budget["spent"]) for budget in budgets)
                if (len(budgets), spent) != (AGENTS, approvals * AMOUNT):
                    raise RuntimeError(f"{approvals} approvals of {AMOUNT} came to {budgets}")

    few, many = (1000 * median(found) for found in seconds.values())
    row = [
        f"The budgets of {AGENTS} agents",
        f"{few:.2f} ms",
        f"{many:.2f} ms",
        f"{many / few:.2f}x",
    ]
    print_table(["Median time", f"{FEW:,} approvals", f"{MANY:,} approvals", "Ratio"], [row])
