"""What it costs a request that a large group of known people must be told of it, by mail.

The SMTP server is local, and shares the callers' process.
"""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack, closing
from functools import partial
from statistics import median
from typing import Any

from aiosmtpd.smtp import SMTP

from benchmarks.reviews.load import CALLERS, Caller, repeat, request_body
from benchmarks.reviews.servers import POLICIES, Servers
from benchmarks.stack import token
from benchmarks.table import print_table
from handrail import proxies

PEOPLE = 200
MOST_SLOWER = 0.2
ROUNDS, SECONDS = 7, 2
# Fewer than a flood, so that each is mailed to everyone, and the mail goes on throughout.
FIRST_REQUESTS = 10


class Mailbox:
    def __init__(self) -> None:
        self.received: Counter[str] = Counter()

    async def handle_DATA(self, server: Any, session: Any, envelope: Any) -> str:
        self.received.update(envelope.rcpt_tos)
        return "250 OK"


async def measure(servers: Servers) -> None:
    """The two take turns, each alone on the machine, so that one's mail cannot slow the other."""
    mailbox, loop = Mailbox(), asyncio.get_running_loop()
    found: dict[str, list[tuple[float, float]]] = {"plain": [], "mailing": []}
    with closing(
        await loop.create_server(lambda: SMTP(mailbox, hostname="b"), "127.0.0.1")
    ) as smtp:
        port = smtp.sockets[0].getsockname()[1]
        tables = {"plain": "", "mailing": f'[messages]\nmail = "smtp://127.0.0.1:{port}"'}
        for number in range(ROUNDS):
            for name, figures in found.items():
                figures.append(await _round(servers, f"{name}_{number}", tables[name]))
    if not mailbox.received:
        raise RuntimeError("No mail was sent")

    (lone, rate), (lone_told, rate_told) = (
        map(median, zip(*f, strict=True)) for f in found.values()
    )
    print_table(
        ["", "With no messages", f"With {PEOPLE} people to tell", "Slower by"],
        [
            ["One request", f"{lone:.2f} ms", f"{lone_told:.2f} ms", _verdict(lone_told / lone)],
            [
                f"Requests a second, from {CALLERS} callers",
                f"{rate:,.0f}",
                f"{rate_told:,.0f}",
                _verdict(rate / rate_told),
            ],
        ],
    )
    print(f"{mailbox.received.total():,} mails were sent meanwhile.\n")


async def _round(servers: Servers, name: str, table: str) -> tuple[float, float]:
    """The median milliseconds of one caller's request, and several callers' requests a second."""
    config = servers.folder / f"{name}.toml"
    config.write_text(f"{POLICIES}\n{table}")
    await servers.forget_events()
    service = servers.service(await servers.database(name), HANDRAIL_CONFIG=str(config))
    times: list[float] = []

    async def request(link: Caller) -> None:
        began = time.perf_counter()
        await link.call(servers.key, "/request", request_body("refund"))
        times.append(time.perf_counter() - began)

    async with service, AsyncExitStack() as stack:
        await _introduce_people(f"http://127.0.0.1:{service.port}")
        links = [await stack.enter_async_context(Caller(service.port)) for _ in range(CALLERS)]
        for _ in range(FIRST_REQUESTS):
            await request(links[0])
        await asyncio.sleep(1)
        steps = [partial(request, link) for link in links]
        await repeat(steps[:1], SECONDS)
        lone = 1000 * median(times[FIRST_REQUESTS:])
        return lone, await repeat([*steps], SECONDS) / SECONDS


async def _introduce_people(url: str) -> None:
    async with proxies.http_client(url, base_url=url) as http:
        for name in (f"person-{number}" for number in range(PEOPLE)):
            own = token(name, groups=["support"], email=f"{name}@example.org", email_verified=True)
            answer = await http.put("/api/people/self", headers={"authorization": f"Bearer {own}"})
            answer.raise_for_status()


def _verdict(ratio: float) -> str:
    verdict = "met" if ratio - 1 < MOST_SLOWER else "MISSED"
    return f"{ratio - 1:.0%} (target {MOST_SLOWER:.0%}: {verdict})"
