"""Exporting and erasing one user's reviews, when they have few and when they have many.

Each command gets a fresh service, and each review has three audit records.
"""

import csv
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.reviews import meanwhile
from benchmarks.reviews.load import Caller, approval, request_body
from benchmarks.reviews.scale import FEW
from benchmarks.reviews.seeding import copy_audit_records, index_for_search, seed
from benchmarks.reviews.servers import Servers
from benchmarks.table import print_table
from handrail_cli.stack.service import Service
from handrail_review.audit.keys import PublicKey, SigningKey, new_key
from handrail_review.audit.verify import verify
from handrail_service.storage.connecting import connect

USER = "forgotten"
RECORDS_A_REVIEW = 3
# Every copy is this user's, and is approved.
_VARIED = {"user_id": "user_id", "status": "status", "resolution": "resolution", "due_at": "NULL"}
_PAYLOADS = "SELECT count(original_payload) FROM handrail_review.reviews WHERE user_id = $1"


async def measure(servers: Servers, many: int) -> None:
    found = [await _rows(servers, count) for count in (FEW, many)]
    rows = (row for pair in zip(*found, strict=True) for row in pair)
    print_table(["Command", "Reviews", *meanwhile.TITLES], rows)


async def _rows(servers: Servers, count: int) -> list[list[str]]:
    url, key = await servers.database(f"bulk_{count}"), new_key()
    service = partial(servers.service, url, HANDRAIL_AUDIT_KEY=key)
    sheet, log = servers.folder / "reviews.csv", servers.folder / "audit.jsonl"

    async def row(command: str, *options: str) -> list[str]:
        """On a fresh service, whose memory no other command has raised."""
        await servers.forget_events()
        async with service() as running:
            cells = await meanwhile.watch(servers, running, *command.split(), *options)
        return [f"`{command}`", f"{count:,}", *cells]

    await _store(servers, service, url, count)
    rows = [
        await row("reviews export", "--owner", USER, "--output", str(sheet)),
        await row("audit export", "--output", str(log)),
        await row("erase", "--for-user", USER, "--reason", "A benchmark", "--yes"),
    ]
    await row("audit export", "--output", str(log))
    left = await _payloads_left(url)
    results = _count_rows(sheet), _count_erased(log, PublicKey(SigningKey(key).public)), left
    if results != (count, count * RECORDS_A_REVIEW, 0):
        raise RuntimeError(f"Of {count} reviews, (rows, erased records, payloads) are {results}")
    return rows


async def _store(servers: Servers, service: Callable[[], Service], url: str, count: int) -> None:
    body = request_body("refund", user_id=USER)
    await servers.forget_events()
    async with service() as running, Caller(running.port) as link:
        await link.call(servers.key, "/request", body)
        await link.call(servers.reviewer, "/action", approval(body["node_exec_id"]))
    await seed(url, count - 1, _VARIED)
    await copy_audit_records(url, body["node_exec_id"])
    await index_for_search(url)


def _count_rows(sheet: Path) -> int:
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        return sum(1 for _ in csv.DictReader(file))


def _count_erased(log: Path, key: PublicKey) -> int:
    with log.open("rb") as file:
        return verify(file, [key]).erased


async def _payloads_left(url: str) -> int:
    connection = await connect(url)
    left: int = await connection.fetchval(_PAYLOADS, USER)
    await connection.close()
    return left
