"""What a search and a month's statistics cost with few stored reviews, and with many.

In both databases one review has the order, 20 have the approver, and 5,000 lie in the month. The
index is built in one go, so it is more compact than one that has grown.
"""

import time
from collections import defaultdict
from contextlib import AsyncExitStack
from urllib.parse import quote

from benchmarks.reviews.load import Caller, approval, request_body
from benchmarks.reviews.scale import FEW
from benchmarks.reviews.seeding import index_for_search, seed
from benchmarks.reviews.servers import Servers
from benchmarks.table import print_ratios

SAMPLES = 30
IN_THE_MONTH = 5000
BY_THE_APPROVER = 20


def _varied(count: int) -> dict[str, str]:
    """March 2025 lies in the middle, and one approver's votes are spread over the whole."""
    place, rest = f"(n - {count // 2})::float", f"interval '300 days' / {count // 2}"
    moment = f"""timestamptz '2025-03-01Z' + CASE
        WHEN {place} < 0 THEN {place} * {rest}
        WHEN {place} < {IN_THE_MONTH} THEN {place} * interval '30 days' / {IN_THE_MONTH}
        ELSE interval '32 days' + {place} * {rest} END"""
    voter = f"""CASE WHEN n % {count // BY_THE_APPROVER} = 1 THEN 'Ingrid Okafor'
        ELSE 'Reviewer ' || n % 50 END"""
    return {
        "original_payload": """regexp_replace(
            original_payload::text, '[0-9a-f]{32}', 'A-' || lpad(n::text, 7, '0'))::json""",
        "votes": f"""replace(votes::text, '"name":null', '"name":"' || {voter} || '"')::json""",
        "status": "status",
        "resolution": "resolution",
        "created_at": moment,
        "reviewed_at": f"{moment} + n % 3600 * interval '1 second'",
    }


def _calls(count: int, sample: int) -> dict[str, tuple[str, int]]:
    """Each one's path, and how many reviews it must find."""
    order = f"A-{count // SAMPLES * sample + 7:07}"
    month = "since=2025-03&until=2025-03"
    return {
        "A search for an order": (f"/items?q={quote(f'{order} order')}", 1),
        "A search for an approver": (f"/items?q={quote('okafor ingrid')}", BY_THE_APPROVER),
        "A search that finds nothing": ("/items?q=nowhere", 0),
        "A page of a search that every review matches": ("/items?q=damaged+parcel", 25),
        "A page of a month": (f"/items?{month}", 25),
        "A month's statistics by day": (f"/stats?by=day&{month}", IN_THE_MONTH),
        "A month's statistics by reviewer": (f"/stats?by=reviewer&{month}", IN_THE_MONTH),
    }


async def measure(servers: Servers, many: int) -> None:
    seconds: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    async with AsyncExitStack() as stack:
        ports = {}
        for count in (FEW, many):
            url = await servers.database(f"reported_{count}")
            ports[count] = (await stack.enter_async_context(servers.service(url))).port
            async with Caller(ports[count]) as link:
                await link.call(servers.key, "/request", body := request_body("refund"))
                await link.call(servers.reviewer, "/action", approval(body["node_exec_id"]))
            await seed(url, count, _varied(count))
            await index_for_search(url)
        links = {n: await stack.enter_async_context(Caller(p)) for n, p in ports.items()}

        for sample in range(SAMPLES):
            for count, link in links.items():
                for name, (path, expected) in _calls(count, sample).items():
                    started = time.perf_counter()
                    answer = await link.call(servers.admin, path)
                    seconds[name][count].append(time.perf_counter() - started)
                    found = answer["total"]["count"] if "total" in answer else len(answer["items"])
                    if found != expected:
                        raise RuntimeError(f"{name} found {found} reviews, not {expected}")

    print_ratios(seconds, FEW, many, "stored")
