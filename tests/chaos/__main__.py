"""`make chaos`. It starts its own PostgreSQL and RabbitMQ, and touches nothing else."""

import asyncio
import logging
import os
import shutil
import signal
import statistics
import tempfile
from collections import Counter
from pathlib import Path

import click

from handrail_gateway.main import allow_many_sockets
from tests.chaos import checker, guards
from tests.chaos.checker.calls import Call
from tests.chaos.checker.doubts import CRASHES
from tests.chaos.cluster import Servers
from tests.chaos.evidence import grouped
from tests.chaos.faults import schedule
from tests.chaos.run import Plan, run
from tests.harness.infra import LocalPostgres, LocalRabbitMQ

TIPS = "The share of calls that need no reviewer, and so cost a long run far less."


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=1, help="Fixes the faults and each call's plan.")
@click.option("--faults", default=60)
@click.option("--calls", default=5000, help="At least this many calls after the upgrade.")
@click.option("--spacing", default=5.0, help="Mean seconds from one fault to the next.")
@click.option("--rate", default=30.0, help="Calls begun a second.")
@click.option("--at-once", default=200, help="The most calls that are under way.")
@click.option("--tips", default=0.0, type=click.FloatRange(0, 0.9), help=TIPS)
@click.option("--without", multiple=True, type=click.Choice(list(guards.GUARDS)))
def main(seed, faults, calls, spacing, rate, at_once, tips, without):
    """Run Handrail under faults and check its promises. --without removes a guard."""
    # Our own executor loses its broker too, as planned.
    logging.getLogger("handrail").setLevel(logging.ERROR)
    # Each caller's connections have three ends in this process.
    allow_many_sockets()
    folder = Path(tempfile.mkdtemp(prefix="handrail-chaos-"))
    # In the checkout, the services would take settings from a running `make dev`.
    os.chdir(folder)
    click.echo(f"Seed {seed}. The evidence and the services' logs go to {folder}")
    plan = Plan(seed, schedule(seed, faults, spacing), calls, rate, at_once, tips)
    plan.guards_removed = list(without)
    try:
        evidence, violations = asyncio.run(_on_own_servers(plan, folder))
    except asyncio.CancelledError:
        raise click.Abort from None
    for name, value in _figures(evidence).items():
        click.echo(f"{name:<32}{value}")
    click.echo()
    for kind in checker.Kind:
        details = [violation.detail for violation in violations if violation.kind == kind]
        click.echo(f"{kind:<32}{len(details)}")
        for detail in details[:5]:
            click.echo(f"    {detail}")
    click.echo("\nFAILED" if violations else "\nEvery promise held.")
    raise SystemExit(bool(violations))


async def _on_own_servers(plan, folder):
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    postgres = LocalPostgres(folder / "postgres", fsync="on")
    rabbitmq = LocalRabbitMQ(folder / "rabbitmq")
    try:
        async with postgres, rabbitmq:
            servers = Servers(postgres, rabbitmq, postgres.url, rabbitmq.url, rabbitmq.stream_url)
            return await run(plan, servers, folder)
    finally:
        for server in (postgres, rabbitmq):
            shutil.rmtree(server.folder / "data", ignore_errors=True)


def _figures(evidence):
    def tally(values):
        counts = Counter(values).most_common()
        return f"{sum(n for _, n in counts):,}: " + ", ".join(f"{n:,} {x}" for x, n in counts)

    def count(kind):
        return f"{len(evidence.notes(kind)):,}"

    tools = {note["order"]: note["tool"] for note in evidence.notes("call")}
    (end,) = evidence.notes("load ended")
    (upgraded,) = evidence.notes("upgraded")
    began = {note["order"]: note["time"] for note in evidence.notes("call")}
    early = sum(at < upgraded["time"] for at in began.values())
    waits = [note["time"] - began[note["order"]] for note in evidence.notes("result")] or [0]
    paid = {effect["order"] for effect in evidence.ledger}
    operations = evidence.stored["operations"]
    unknown = [each["tool_call_id"] in paid for each in operations if each["status"] == "unknown"]
    resumes = [n["recovered"] for n in evidence.notes("subscribed") if n["recovered"] is not None]
    records = grouped(evidence.audit, "event")
    changed, votes, chats = records["tool_changed"], records["voted"], evidence.notes("chat")
    crashes = sum(each["fails"] in CRASHES for each in evidence.dispatches)
    (midnight,) = evidence.notes("midnight")
    vouchers = [began[order] for order, tool in tools.items() if tool == "voucher"]
    days = ("before midnight" if at < midnight["at"] else "after" for at in vouchers)
    return {
        "Calls before the upgrade ended": f"{early:,}",
        "Seconds under load": f"{end['time'] - evidence.journal[0]['time']:.0f}",
        "Faults": tally(note["kind"].split()[0] for note in evidence.notes("fault")),
        "Calls": tally(operation["status"] for operation in operations),
        "Unknown calls": tally("had run" if ran else "had not" for ran in unknown),
        "Calls unknown only for a time": tally(
            call.status for call in Call.all_in(evidence) if call.doubted_at
        ),
        "Seconds from call to result": f"median {statistics.median(waits):.1f}, "
        f"longest {max(waits):.1f}",
        "Requests repeated": f"{end['retries']:,}",
        "Votes acknowledged": f"{len(evidence.notes('ack')):,}",
        "Effects in the ledger": tally(tools[effect["order"]] for effect in evidence.ledger),
        "Reviews, by policy": tally(review["policy"] for review in evidence.stored["reviews"]),
        "Tries of a revoked key": tally(n["status"] for n in evidence.notes("revoked key tried")),
        "Reads with another's key": tally(note["status"] for note in evidence.notes("pried")),
        "Stops; attempts refused": f"{count('stopped')}; {count('refused')}",
        "Erasures; calls erased": f"{count('erased')}; {sum(o['erased'] for o in operations):,}",
        "Runs opened, then continued": count("short run"),
        "Crashes that a tool caused": f"{crashes:,}",
        "Reviews whose tool changed": f"{len(changed):,}",
        "Calls ended by a deploy": sum(
            "tool_changed" in str(each["result"]) for each in operations
        ),
        "Chats; their sockets": f"{len(chats):,}; {sum(len(c['connections']) for c in chats):,}",
        "Resumes handled; takes dropped": f"{count('resumed')}; {count('dropped')}",
        "Reads that set a mark": count("read"),
        "Vouchers, by day": tally(days),
        "Votes from Slack": f"{sum(r['details'].get('via') == 'slack' for r in votes):,}",
        "Token refreshes; connections": f"{count('refresh')}; {count('connecting')}",
        "Events confirmed to executors": f"{len(evidence.notes('confirmed')):,}",
        "Events received by browsers": f"{len(evidence.notes('event')):,}",
        "Resumes of a socket": tally(
            "recovered" if whole else "not recovered" for whole in resumes
        ),
        "Audit records": f"{len(evidence.audit):,}",
    }


main()
