"""A short chaos run, and one that shows the checker noticing guards that were taken out."""

import random

import asyncpg
import pytest

from tests.chaos import guards
from tests.chaos.checker import Kind
from tests.chaos.cluster import Servers
from tests.chaos.evidence import read_export
from tests.chaos.faults import plan
from tests.chaos.run import Plan, run

pytestmark = pytest.mark.timeout(400)


def faults(*planned, spacing):
    chance = random.Random(1)
    return [plan(kind, target, chance, spacing) for kind, target in planned]


@pytest.fixture
def servers(restartable_postgres, restartable_rabbitmq, empty_database_url, amqp_url, stream_url):
    urls = empty_database_url, amqp_url, stream_url
    return Servers(restartable_postgres, restartable_rabbitmq, *urls)


async def test_the_promises_hold_under_each_kind_of_fault(servers, tmp_path):
    schedule = faults(
        ("cut", "clients>gateway-2"),
        ("kill", "review-1"),
        ("freeze", "tools-1"),
        ("kill", "gateway-1"),
        ("kill and deploy", "tools-2"),
        ("kill", "rabbitmq"),
        ("cut client side", "review-2>postgres"),
        ("kill", "postgres"),
        spacing=1.5,
    )
    evidence, violations = await run(Plan(1, schedule, 100, rate=10, at_once=60), servers, tmp_path)
    assert violations == []
    assert len(evidence.notes("healed")) == len(schedule)
    assert len(evidence.ledger) >= 50
    assert any(note["recovered"] for note in evidence.notes("subscribed"))
    assert any(operation["erased"] for operation in evidence.stored["operations"])
    ended = {each["tool_call_id"]: each["status"] for each in evidence.stored["operations"]}
    endings = {(each["fails"], ended[each["order"]]) for each in evidence.dispatches}
    assert endings >= {("declined", "failed"), ("answered late", "unknown")}
    policies = {review["policy"] for review in evidence.stored["reviews"]}
    assert policies >= {"within-budget", "two-stages", "in-slack", "harmless", "after-reading"}

    # The checker would have noticed content that was changed, or removed without an erasure.
    export, key = (tmp_path / "audit.jsonl").read_text(), (tmp_path / "audit.pub").read_text()
    content = next(x for x in export.splitlines(True) if '"type":"content"' in x and "amount" in x)
    for forged, fault in ((content.replace("amount", "sum"), "has changed"), ("", "is missing")):
        assert fault in read_export(export.replace(content, forged).encode(), key)[2]


async def start_afresh(servers, vhost):
    servers.rabbitmq.api("DELETE", f"/vhosts/{vhost}")
    servers.rabbitmq.api("PUT", f"/vhosts/{vhost}")
    database = servers.database_url.rpartition("/")[2]
    connection = await asyncpg.connect(servers.postgres.url)
    await connection.execute(f"DROP DATABASE {database} WITH (FORCE)")
    await connection.execute(f"CREATE DATABASE {database} TEMPLATE template0")
    await connection.close()


async def test_each_guard_taken_out_is_noticed(servers, vhost, tmp_path_factory):
    """A missing guard does harm only if the load meets it in time, which may take another run."""
    expected = {
        *(Kind.TWICE, Kind.OTHER_ARGUMENTS, Kind.UNAPPROVED, Kind.LOST_DECISION),
        *(Kind.MISSING_EVENT, Kind.KEY, Kind.STOP, Kind.OVER_BUDGET, Kind.STAGE),
        *(Kind.HISTORY, Kind.ERASURE, Kind.UPGRADE, Kind.CRASH_SPREAD, Kind.OTHER_TOOL),
        *(Kind.TEXT, Kind.RESUME, Kind.MARK, Kind.BUDGET, Kind.SLACK, Kind.TOKEN),
    }
    # Both runners die between an effect and its report.
    killed = [("kill and deploy", f"tools-{n}") for n in (1, 2)] + [("refuse", "clients>gateway-1")]
    without = Plan(1, faults(*killed, spacing=0), 50, rate=50, at_once=60, patience=30, settling=0)
    without.tool_seconds, without.guards_removed = 1.5, list(guards.GUARDS)
    without.stop_seconds = 12  # It outlasts their restart, or nothing could run under it.
    found = []
    for _ in range(4):
        found += (await run(without, servers, tmp_path_factory.mktemp("unguarded")))[1]
        unnoticed = expected - {violation.kind for violation in found}
        is_untrue = any("failed, yet it had an effect" in violation.detail for violation in found)
        if is_untrue and not unnoticed:
            break
        await start_afresh(servers, vhost)
    assert not unnoticed
    assert is_untrue
