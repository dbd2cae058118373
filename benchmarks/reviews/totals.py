"""What a total costs: on one key that every caller shares, and with a full window.

The service keeps a running sum, and never adds the window's entries up.
"""

import time
from contextlib import AsyncExitStack
from functools import partial
from statistics import median
from typing import Any

from benchmarks.reviews import cycles
from benchmarks.reviews.load import Caller, payload, request_body
from benchmarks.reviews.servers import Servers
from benchmarks.table import print_table
from handrail_service.storage.database import connect

LEAST_SHARE = 0.6
MOST_RATIO = 1.5
FEW, MANY = 1_000, 1_000_000
SAMPLES = 300
ROUNDS, SECONDS = 5, 2
AMOUNT = payload()["amount"]

# What `entries` approvals in each account, spread over the last 23 hours, would have left.
_FILL = """
    SET search_path = handrail_review;
    DELETE FROM account_marks;
    INSERT INTO account_marks (total, key, at, approved)
        SELECT total, key, now() - interval '23 hours' * (1 - n::float / {entries}), n * {amount}
        FROM accounts, generate_series(1, {entries}) n;
    UPDATE accounts SET approved = {entries} * {amount}, changed_at = now();
    ANALYZE;
"""


async def measure(servers: Servers) -> None:
    for part in (_hot_key, _full_window):
        await servers.forget_events()
        await part(servers)


async def _hot_key(servers: Servers) -> None:
    async with AsyncExitStack() as stack:
        desk = await cycles.Desk().open(servers, "hot_key", stack)
        database, rate = desk.database, partial(desk.rate, servers.key, servers.reviewer)
        rates: dict[str, list[float]] = {"refund": [], "payout": []}
        for node_id in rates:
            await rate(node_id, 1)
        for _ in range(ROUNDS):
            for node_id, found in rates.items():
                found.append(await rate(node_id, SECONDS))
        counted = await database.fetch("SELECT approved FROM handrail_review.accounts")
        payouts = await database.fetchval(
            "SELECT count(*) FROM handrail_review.reviews WHERE node_id = 'payout'"
        )
    if [row["approved"] for row in counted] != [payouts * AMOUNT]:
        raise RuntimeError(f"{payouts} payouts of {AMOUNT} came to {counted}")

    plain, hot = (f"{median(r):,.0f} ({min(r):,.0f} to {max(r):,.0f})" for r in rates.values())
    share = median(rates["payout"]) / median(rates["refund"])
    verdict = f"{share:.0%} (target {LEAST_SHARE:.0%}: {_met(share >= LEAST_SHARE)})"
    titles = ["", "Without a total", "With one, on one key", "Share"]
    print_table(titles, [["Cycles a second (lowest to highest)", plain, hot, verdict]])


async def _full_window(servers: Servers) -> None:
    seconds: dict[int, list[float]] = {FEW: [], MANY: []}
    async with AsyncExitStack() as stack:
        ports = {}
        for entries in seconds:
            url = await servers.database(f"window_{entries}")
            ports[entries] = (await stack.enter_async_context(servers.service(url))).port
            async with Caller(ports[entries]) as link:
                await credit(link, servers)
            await spread_approvals(url, entries)
        links = {n: await stack.enter_async_context(Caller(p)) for n, p in ports.items()}

        for sample in range(1, SAMPLES + 1):
            for entries, link in links.items():
                started = time.perf_counter()
                review_id = (await credit(link, servers))["node_exec_id"]
                seconds[entries].append(time.perf_counter() - started)
                judged = await link.call(servers.admin, f"/items/{review_id}")
                if judged["totals"] != {"paid": (entries + sample) * AMOUNT}:
                    raise RuntimeError(f"After {entries} entries, a request had {judged['totals']}")

    few, many = (1000 * median(found) for found in seconds.values())
    verdict = f"{many / few:.2f}x (target {MOST_RATIO:g}x: {_met(many / few <= MOST_RATIO)})"
    titles = ["Median time", f"{FEW:,} in the window", f"{MANY:,} in the window", "Ratio"]
    print_table(titles, [["Judging a request", f"{few:.2f} ms", f"{many:.2f} ms", verdict]])


async def spread_approvals(url: str, entries: int) -> None:
    connection = await connect(url, command_timeout=600)
    await connection.execute(_FILL.format(entries=entries, amount=AMOUNT))
    await connection.execute("CHECKPOINT")
    await connection.close()


async def credit(link: Caller, servers: Servers, **fields: str) -> Any:
    """A request that is within its budget, and so is allowed."""
    review = (await link.call(servers.key, "/request", request_body("credit", **fields)))["review"]
    if review["status"] != "APPROVED":
        raise RuntimeError(f"Handrail answered {review}")
    return review


def _met(is_met: bool) -> str:
    return "met" if is_met else "MISSED"
