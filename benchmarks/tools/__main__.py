"""Tool calls a second, beside FastMCP. Rounds are interleaved, and every answer is checked.

Handrail is one runner and its worker, with its rate limit raised. FastMCP is one process over
stateless HTTP. A stored call also waits for two commits in turn, publishes two events, and leaves a
step in the history and an audit record, all on the same cores. What a key or a mark costs is taken
from pairs of neighbouring rounds.
"""

import argparse
import statistics
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks import agents
from benchmarks.scratch import run_in_scratch
from benchmarks.table import print_table
from benchmarks.tools.load import mcp_call, rest_call
from benchmarks.tools.row import NEW, OLD, Row
from benchmarks.tools.servers import Servers, running

PARTS = ("rates", "keys", "marks")
MOST_FOR_A_MARK = 0.1


def rows_for(servers: Servers) -> list[Row]:
    ours, auth = servers.ours, servers.auth
    peers = {
        revision: [
            Row(f"FastMCP, MCP {revision}, {label}", peer, mcp_call(revision, {}))
            for label, peer in (("default", servers.peer_stream), ("JSON", servers.peer_json))
        ]
        for revision in (OLD, NEW)
    }
    every_peer = [*peers[OLD], *peers[NEW]]
    return [
        *every_peer,
        Row("Handrail, REST, read-only", ours, rest_call("add", auth), every_peer, 1.5),
        Row("Handrail, REST, stored", ours, rest_call("add_stored", auth), every_peer, 1),
        *(Row(f"Handrail, MCP {r}", ours, mcp_call(r, auth), peers[r], 1) for r in (OLD, NEW)),
    ]


def pairs_for(servers: Servers) -> dict[str, tuple[Row, Row]]:
    """Each kind of call with the service key and no stops, and with a key among stops."""
    ways = [
        ("the service key", servers.ours, servers.service_auth),
        (agents.LABEL, servers.among_stops, servers.key_auth),
    ]
    return {
        kind: tuple(
            Row(f"Handrail, REST, {kind}, {label}", server, rest_call(tool, auth, user_id="alice"))
            for label, server, auth in ways
        )
        for kind, tool in (("read-only", "add"), ("stored", "add_stored"))
    }


def mark_pair(servers: Servers) -> tuple[Row, Row]:
    """The warm-up has stored the mark, so these are all calls after the run's first."""
    plain, marked = (
        Row(f"Handrail, REST, read-only, {label}", servers.ours, rest_call(tool, servers.auth))
        for label, tool in (("no mark", "add"), ("a mark", "add_marked"))
    )
    return plain, marked


def cost_of_mark(plain: Row, marked: Row) -> str:
    costs = [ours / theirs - 1 for ours, theirs in zip(plain.rates, marked.rates, strict=True)]
    cost = statistics.median(costs)
    verdict = "met" if cost < MOST_FOR_A_MARK else "MISSED"
    return (
        f"A mark costs a read-only call {cost:.0%} ({min(costs):.0%} to {max(costs):.0%}) "
        f"(target under {MOST_FOR_A_MARK:.0%}: {verdict})"
    )


async def main(folder: Path, options: argparse.Namespace) -> None:
    async with running(folder) as servers:
        parts = options.only or PARTS
        rows = rows_for(servers) if "rates" in parts else []
        pairs = pairs_for(servers) if "keys" in parts else {}
        marks = mark_pair(servers) if "marks" in parts else ()
        paired = [row for pair in (*pairs.values(), marks) for row in pair]
        for row in rows + paired:
            await row.run(options.callers, 1)
        for _ in range(options.rounds):
            for row in rows:
                await row.measure(options.callers, options.seconds)
            for row in paired:
                await row.measure(options.callers, options.seconds / 2)
    print(
        f"{options.callers} callers; medians of {options.rounds} rounds of {options.seconds:g} s; "
        f"FastMCP {version('fastmcp')}, mcp {version('mcp')}; {psutil.cpu_count()} cores. The load "
        f"client used at most {max(max(row.client_load) for row in rows + paired):.0%} of a core.\n"
    )
    print_table(
        ["Server", "Calls a second", "Range", "Server CPU, µs a call", "Against FastMCP's best"],
        [row.cells() for row in rows + paired],
    )
    for kind, (plain, keyed) in pairs.items():
        print(f"A {kind} call with {agents.LABEL}: {agents.verdict(keyed.rates, plain.rates)}")
    if marks:
        print(cost_of_mark(*marks))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks tools", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--callers", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=2)
    run_in_scratch(main, parser.parse_args())
