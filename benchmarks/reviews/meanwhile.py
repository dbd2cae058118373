"""A long command's memory and progress, and what it does to decisions meanwhile."""

import asyncio
import os
import pty
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from statistics import median, quantiles

import psutil

from benchmarks.reviews.load import Caller, approval, request_body
from benchmarks.reviews.servers import Servers
from benchmarks.stack import clean_environment
from handrail_cli.stack.service import HANDRAIL, Service

QUIET_DECISIONS = 100
SECONDS_BETWEEN_DECISIONS = 0.01
TITLES = (
    *("Time", "Service's peak", "Command's peak", "Longest wait for progress"),
    *("A decision before (median / p95)", "A decision meanwhile"),
)


async def watch(servers: Servers, service: Service, *arguments: str) -> list[str]:
    """Run `handrail` with these arguments, and return a cell for each of `TITLES`."""
    settings = {"HANDRAIL_REVIEW_URL": service.url, "HANDRAIL_TOKEN": servers.admin}
    async with Caller(service.port) as link:
        quiet = [await _decide(servers, link) for _ in range(QUIET_DECISIONS)]
        with _terminal() as (terminal, shown):
            child = await asyncio.create_subprocess_exec(
                *HANDRAIL,
                *arguments,
                env=clean_environment() | settings,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=terminal,
            )
            peaks, busy = dict.fromkeys(map(psutil.Process, (service.child.pid, child.pid)), 0), []
            with suppress(psutil.NoSuchProcess):
                while child.returncode is None:
                    peaks = {
                        each: max(most, each.memory_info().rss) for each, most in peaks.items()
                    }
                    seconds = await _decide(servers, link)
                    # The work begins with its first progress. Before that, Python is starting.
                    busy += [seconds] if shown else []
            if await child.wait():
                raise RuntimeError(f"handrail {arguments} failed: {b''.join(shown.values())!r}")
    moments = [*shown, time.perf_counter()]
    return [
        f"{moments[-1] - moments[0]:.1f} s",
        *(f"{peak / 2**20:.0f} MiB" for peak in peaks.values()),
        f"{max(later - earlier for earlier, later in pairwise(moments)):.1f} s",
        *map(_median_and_p95, (quiet, busy)),
    ]


@contextmanager
def _terminal() -> Iterator[tuple[int, dict[float, bytes]]]:
    """A terminal, since only that gets a progress bar, and what it was sent at each moment."""
    ours, theirs = pty.openpty()
    shown: dict[float, bytes] = {}
    loop = asyncio.get_running_loop()
    loop.add_reader(ours, lambda: shown.update({time.perf_counter(): os.read(ours, 65536)}))
    try:
        yield theirs, shown
    finally:
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)


async def _decide(servers: Servers, link: Caller) -> float:
    await link.call(servers.key, "/request", body := request_body("refund"))
    await asyncio.sleep(SECONDS_BETWEEN_DECISIONS)
    started = time.perf_counter()
    await link.call(servers.reviewer, "/action", approval(body["node_exec_id"]))
    return time.perf_counter() - started


def _median_and_p95(seconds: list[float]) -> str:
    return f"{1000 * median(seconds):.1f} / {1000 * quantiles(seconds, n=20)[-1]:.1f} ms"
