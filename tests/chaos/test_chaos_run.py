"""A short chaos run, and one that shows the checker noticing guards that were taken out."""

import random

import pytest

from tests.chaos import checker, guards
from tests.chaos.cluster import Servers
from tests.chaos.faults import plan
from tests.chaos.run import Plan, run

pytestmark = pytest.mark.timeout(400)


def faults(*planned, spacing):
    chance = random.Random(1)
    return [plan(kind, target, chance, spacing) for kind, target in planned]


@pytest.fixture
def servers(restartable_postgres, restartable_rabbitmq, database_url, amqp_url, stream_url):
    return Servers(restartable_postgres, restartable_rabbitmq, database_url, amqp_url, stream_url)


async def test_the_promises_hold_under_each_kind_of_fault(servers, tmp_path):
    schedule = faults(
        ("cut", "clients>gateway-2"),
        ("kill", "review-1"),
        ("freeze", "tools-1"),
        ("kill", "gateway-1"),
        ("kill", "tools-2"),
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


async def test_each_guard_taken_out_is_noticed(servers, tmp_path):
    # Both runners die between an effect and its report.
    killed = [("kill", "tools-1"), ("kill", "tools-2"), ("refuse", "clients>gateway-1")]
    without = Plan(1, faults(*killed, spacing=0), 50, rate=50, at_once=50, settling=0)
    without.tool_seconds, without.guards_removed = 1.5, list(guards.GUARDS)
    _, violations = await run(without, servers, tmp_path)
    assert {violation.kind for violation in violations} >= {
        checker.TWICE,
        checker.OTHER_ARGUMENTS,
        checker.UNAPPROVED,
        checker.LOST_DECISION,
        checker.MISSING_EVENT,
    }
