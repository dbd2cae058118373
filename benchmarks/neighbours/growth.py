"""The time and memory of one request, from a usual payload to ten times that.

Requests go one at a time to a fresh service with run history off. Memory is the rise of the peak
since a request of one item.
"""

import asyncio
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median

from benchmarks.connection import Connection
from benchmarks.neighbours.callers import (
    addresses,
    call_body,
    costly_calls,
    costly_reviews,
    invoice_lines,
)
from benchmarks.neighbours.costly import renewed
from benchmarks.neighbours.memory import peak_mib
from benchmarks.neighbours.site import Ground
from benchmarks.reviews.events import run_after_run
from benchmarks.table import print_table
from handrail_cli.stack.service import Service
from handrail_service.process.fairness import SHARE

FACTORS = (1, 2, 5, 10)
SAMPLES = 3


@dataclass(frozen=True)
class Shape:
    name: str
    usual: int
    service: str
    request: Callable[[Service, int], bytes]


def _review(review: Service, count: int) -> bytes:
    return costly_reviews(review, "order", input_data=invoice_lines(count)).encoded()


def _call(tools: Service, count: int) -> bytes:
    return costly_calls(tools, call_body("label", {"lines": invoice_lines(count)})).encoded()


def _events(review: Service, count: int) -> bytes:
    lines = b"\n".join(itertools.islice(run_after_run("alice"), count))
    batch = replace(costly_reviews(review, ""), path="/api/events", body=lines)
    return batch.encoded("application/x-ndjson")


def _mail(review: Service, count: int) -> bytes:
    return costly_reviews(review, "mail", input_data=addresses(count)).encoded()


SHAPES = (
    Shape("A review request of {:,} lines", 1000, "review", _review),
    Shape("A tool call of {:,} lines, with a schema", 1000, "tools", _call),
    Shape("A batch of {:,} events", 200, "review", _events),
    Shape("A policy that walks {:,} addresses", 800, "review", _mail),
)


async def _median_seconds(service: Service, request: bytes) -> float:
    seconds = []
    for _ in range(SAMPLES):
        async with Connection(service.port) as link:
            fresh, started = renewed(request), time.perf_counter()
            status, answer = await link.exchange(fresh)
            seconds.append(time.perf_counter() - started)
        if status not in (200, 202) or b'"success":false' in answer:
            raise RuntimeError(f"{service.name} answered {status} {answer[:500]!r}")
        # Within the caller's share, or the next would be timed while it waits for its turn.
        await asyncio.sleep(seconds[-1] * (1 / SHARE - 1))
    return median(seconds)


async def measure(ground: Ground) -> None:
    rows = []
    for number, shape in enumerate(SHAPES):
        async with ground.site(f"growth-{number}") as site:
            # The recorder's work comes after the answer, and would fall on the next request.
            (service,) = await site.start(shape.service, run_retention="0")
            await _median_seconds(service, shape.request(service, 1))
            at_rest, times, cells = peak_mib(service.child.pid), [], []
            for factor in FACTORS:
                request = shape.request(service, shape.usual * factor)
                times.append(await _median_seconds(service, request))
                grown = peak_mib(service.child.pid) - at_rest
                cells.append(f"{1000 * times[-1]:,.1f} ms, {grown:.1f} MiB")
        rows.append([shape.name.format(shape.usual), *cells, f"{times[-1] / times[0]:.1f}x"])
    titles = ["One request", "As named", *(f"{factor}x that" for factor in FACTORS[1:])]
    print_table([*titles, f"Time at {FACTORS[-1]}x"], rows)
