"""The time and memory that `handrail policy replay` takes, with few stored reviews and many.

The draft adds a 31-day total for each user, and changes two reviews in five.
"""

import asyncio
import json
import time
from contextlib import suppress

import psutil

from benchmarks.reviews.load import Caller, request_body
from benchmarks.reviews.servers import POLICIES, Servers
from benchmarks.stack import clean_environment, token
from benchmarks.table import print_table
from handrail_cli.stack.service import HANDRAIL
from handrail_review.reviews.storage import reviews
from handrail_service.storage.database import connect

COUNTS = (10_000, 100_000)
REQUESTS_OF_A_USER = 5
AMOUNT, BUDGET = 100, 300
# Nothing leaves the window, and the number of accounts grows with the number of reviews.
DRAFT = f"""
[[total]]
name = "refunded"
nodes = ["refund"]
sum = "data.amount"
per = ["user_id"]
window = "31d"

[[policy]]
name = "refunds-over-budget"
nodes = ["refund"]
when = "totals.refunded > {BUDGET}"
reviewers = ["group:finance"]
{POLICIES}"""


async def _fill(url: str, count: int) -> None:
    """Put `count` approved copies, spread over 29 days, in place of the one stored review."""
    moment = f"now() - interval '29 days' * (1 - n::float / {count})"
    varied = {
        "node_exec_id": "md5(n::text)",
        "user_id": f"'user-' || n % {count // REQUESTS_OF_A_USER}",
        "original_payload": f"""(original_payload::jsonb || '{{"amount": {AMOUNT}}}')::json""",
        "status": "'APPROVED'",
        "resolution": "'reviewer'",
        "due_at": "NULL",
        "created_at": moment,
        "reviewed_at": f"{moment} + interval '1 minute'",
    }
    names = [column.name for column in reviews.table.c if column.name != "position"]
    connection = await connect(url, command_timeout=600)
    await connection.execute(f"""
        WITH one AS (DELETE FROM {reviews.table} RETURNING *)
        INSERT INTO {reviews.table} ({", ".join(names)})
        SELECT {", ".join(varied.get(name, name) for name in names)}
        FROM one, generate_series(1, {count}) n ORDER BY n
    """)
    await connection.execute(f"ANALYZE {reviews.table}")
    await connection.close()


async def _replay(servers: Servers, url: str, count: int) -> tuple[float, int]:
    """The command's seconds and its peak resident bytes. Its progress bar is left on show."""
    draft, output = servers.folder / "draft.toml", servers.folder / "replay.json"
    draft.write_text(DRAFT)
    command = [*HANDRAIL, "policy", "replay", "--config", draft, "--since", "30d", "--json"]
    variables = {"HANDRAIL_REVIEW_URL": url, "HANDRAIL_TOKEN": token("root", role="admin")}
    started, peak = time.perf_counter(), 0
    with output.open("wb") as file:
        child = await asyncio.create_subprocess_exec(
            *command, env=clean_environment() | variables, stdout=file
        )
    with suppress(psutil.NoSuchProcess):
        while child.returncode is None:
            peak = max(peak, psutil.Process(child.pid).memory_info().rss)
            await asyncio.sleep(0.05)
    if await child.wait():
        raise RuntimeError("The replay failed")
    seconds, found = time.perf_counter() - started, json.loads(output.read_bytes())
    over = count - count // REQUESTS_OF_A_USER * (BUDGET // AMOUNT)
    if (found["judged"], len(found["items"])) != (count, over):
        raise RuntimeError(f"{len(found['items'])} of {found['judged']} differed, not {over}")
    return seconds, peak


async def measure(servers: Servers) -> None:
    found = {}
    for count in COUNTS:
        url = await servers.database(f"replayed_{count}")
        async with servers.service(url) as service:
            async with Caller(service.port) as link:
                await link.call(servers.key, "/request", request_body("refund"))
            await _fill(url, count)
            found[count] = await _replay(servers, service.url, count)
    least = found[COUNTS[0]][1]
    rows = [
        [f"{count:,}", f"{seconds:.1f} s", f"{peak / 2**20:.0f} MiB", f"{peak / least:.2f}x"]
        for count, (seconds, peak) in found.items()
    ]
    print_table(["Reviews replayed", "Time", "Peak memory", "Ratio"], rows)
