"""The memory that `handrail reviews export` takes, and what it does to decisions meanwhile."""

import asyncio
import csv
import time
from contextlib import suppress
from statistics import median, quantiles

import psutil

from benchmarks.reviews.load import Caller, approval, request_body
from benchmarks.reviews.scale import FEW
from benchmarks.reviews.seeding import seed
from benchmarks.reviews.servers import Servers
from benchmarks.stack import clean_environment
from benchmarks.table import print_table
from handrail_cli.stack.service import HANDRAIL, Service

QUIET_DECISIONS = 200
SECONDS_BETWEEN_DECISIONS = 0.01


async def _decide(servers: Servers, link: Caller) -> float:
    await link.call(servers.key, "/request", body := request_body("refund", graph_id="live"))
    await asyncio.sleep(SECONDS_BETWEEN_DECISIONS)
    started = time.perf_counter()
    await link.call(servers.reviewer, "/action", approval(body["node_exec_id"]))
    return time.perf_counter() - started


def _median_and_p95(seconds: list[float]) -> str:
    return f"{1000 * median(seconds):.1f} / {1000 * quantiles(seconds, n=20)[-1]:.1f} ms"


async def _export(servers: Servers, service: Service, link: Caller, count: int) -> list[str]:
    """A row of the table. The command's progress bar is left on show."""
    quiet = [await _decide(servers, link) for _ in range(QUIET_DECISIONS)]
    output = servers.folder / "reviews.csv"
    started = time.perf_counter()
    child = await asyncio.create_subprocess_exec(
        *(*HANDRAIL, "reviews", "export", "--agent", "shop", "--output", output),
        env=clean_environment()
        | {"HANDRAIL_REVIEW_URL": service.url, "HANDRAIL_TOKEN": servers.admin},
    )
    peaks, busy = dict.fromkeys(map(psutil.Process, (service.child.pid, child.pid)), 0), []
    with suppress(psutil.NoSuchProcess):
        while child.returncode is None:
            peaks = {each: max(peak, each.memory_info().rss) for each, peak in peaks.items()}
            # Only once rows flow, since the command's start-up is not the export.
            if output.with_suffix(".csv.partial").exists():
                busy.append(await _decide(servers, link))
            else:
                await asyncio.sleep(SECONDS_BETWEEN_DECISIONS)
    if await child.wait():
        raise RuntimeError("The export failed")
    seconds = time.perf_counter() - started
    with output.open(encoding="utf-8-sig", newline="") as file:
        if (rows := sum(1 for _ in csv.DictReader(file))) != count:
            raise RuntimeError(f"The export held {rows} reviews, not {count}")
    memory = [f"{peak / 2**20:.0f} MiB" for peak in peaks.values()]
    return [f"{count:,}", f"{seconds:.1f} s", *memory, *map(_median_and_p95, (quiet, busy))]


async def measure(servers: Servers, many: int) -> None:
    rows = []
    for count in (FEW, many):
        url = await servers.database(f"exported_{count}")
        async with servers.service(url) as service:
            async with Caller(service.port) as link:
                await link.call(servers.key, "/request", request_body("refund"))
            await seed(url, count - 1)
            async with Caller(service.port) as link:
                rows.append(await _export(servers, service, link, count))
    titles = ["Reviews exported", "Time", "Service's peak", "Command's peak"]
    print_table([*titles, "A decision before (median / p95)", "A decision meanwhile"], rows)
