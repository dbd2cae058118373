"""What a list and a decision cost with few stored reviews, and with many.

Stored reviews are copies of one, inserted with SQL. One in twenty waits, all for one group.
"""

import random
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from hashlib import md5

from benchmarks.reviews.load import Caller, approval, request_body
from benchmarks.reviews.seeding import seed
from benchmarks.reviews.servers import Servers
from benchmarks.table import print_ratios

FEW = 10_000
SAMPLES = 300


async def measure(servers: Servers, many: int) -> None:
    seconds: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    async with AsyncExitStack() as stack:
        ports, chosen = {}, {}
        for count in (FEW, many):
            url = await servers.database(f"stored_{count}")
            ports[count] = (await stack.enter_async_context(servers.service(url))).port
            async with Caller(ports[count]) as link:
                await link.call(servers.key, "/request", request_body("refund"))
            await seed(url, count)
            # The newest stay, so that every page is full.
            chosen[count] = random.Random(1).sample(range(20, count * 3 // 4, 20), SAMPLES)
        links = {n: await stack.enter_async_context(Caller(p)) for n, p in ports.items()}

        for sample in range(SAMPLES):
            for count, link in links.items():
                review_id = md5(str(chosen[count][sample]).encode()).hexdigest()
                calls = {
                    "An owner's pending list": (servers.owner, "/pending?page_size=5"),
                    "A reviewer's pending list": (servers.reviewer, "/pending"),
                    "A reviewer's history": (servers.reviewer, "/items"),
                    "A decision": (servers.reviewer, "/action", approval(review_id)),
                }
                for name, call in calls.items():
                    started = time.perf_counter()
                    answer = await link.call(*call)
                    seconds[name][count].append(time.perf_counter() - started)
                    if isinstance(answer, list) and len(answer) not in (5, 25):
                        raise RuntimeError(f"{name} held {len(answer)} reviews")

    print_ratios(seconds, FEW, many, "stored")
