"""Tool calls a second, beside FastMCP. Rounds are interleaved, and every answer is checked."""

import argparse
import asyncio
import statistics
import tempfile
import time
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import psutil
import uvloop

from benchmarks.tools.load import Request, mcp_call, rest_call, run_round
from benchmarks.tools.servers import Peer, Servers, running
from handrail_cli.stack.service import Service

OLD, NEW = "2025-11-25", "2026-07-28"


@dataclass
class Row:
    label: str
    server: Service | Peer
    request: Request
    against: list["Row"] = field(default_factory=list)
    target: float = 0
    rates: list[float] = field(default_factory=list)
    server_cpu: list[float] = field(default_factory=list)
    client_load: list[float] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return statistics.median(self.rates)

    async def measure(self, callers: int, seconds: float) -> None:
        process = psutil.Process(self.server.child.pid)
        await _until_idle(process)
        before, own_before = _cpu(process), time.process_time()
        done = await run_round(self.server.port, self.request, callers, seconds)
        self.client_load.append((time.process_time() - own_before) / done.seconds)
        # What a server still has to do for these calls is theirs, not the next row's.
        await _until_idle(process)
        self.server_cpu.append((_cpu(process) - before) / done.calls)
        self.rates.append(done.calls / done.seconds)

    def as_line(self) -> str:
        ratio = ""
        if self.against:
            times = self.rate / max(row.rate for row in self.against)
            verdict = "met" if times >= self.target else "MISSED"
            ratio = f"{times:.2f}× (target {self.target:g}×: {verdict})"  # noqa: RUF001
        spread = f"{min(self.rates):,.0f} to {max(self.rates):,.0f}"
        cpu = statistics.median(self.server_cpu) * 1e6
        return f"| {self.label} | {self.rate:,.0f} | {spread} | {cpu:,.0f} | {ratio} |"


def _cpu(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


async def _until_idle(process: psutil.Process) -> None:
    for _ in range(300):
        before = _cpu(process)
        await asyncio.sleep(0.1)
        if _cpu(process) - before < 0.015:
            return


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
        Row("Handrail, REST, read-only", ours, rest_call("add", auth), every_peer, 2),
        Row("Handrail, REST, stored", ours, rest_call("add_stored", auth), every_peer, 1),
        *(Row(f"Handrail, MCP {r}", ours, mcp_call(r, auth), peers[r], 1) for r in (OLD, NEW)),
    ]


async def main(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="handrail-bench-") as name:
        folder = Path(name)
        # Run as root, PostgreSQL drops to a user who must be able to enter.
        folder.chmod(0o755)
        async with running(folder) as servers:
            rows = rows_for(servers)
            for row in rows:
                await run_round(row.server.port, row.request, options.callers, 1)
            for _ in range(options.rounds):
                for row in rows:
                    await row.measure(options.callers, options.seconds)
    print(
        f"{options.callers} callers; medians of {options.rounds} rounds of {options.seconds:g} s; "
        f"FastMCP {version('fastmcp')}, mcp {version('mcp')}; {psutil.cpu_count()} cores. The load "
        f"client used at most {max(max(row.client_load) for row in rows):.0%} of a core.\n"
    )
    print("| Server | Calls a second | Range | Server CPU, µs a call | Against FastMCP's best |")
    print("|---|--:|--:|--:|---|")
    print(*(row.as_line() for row in rows), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks tools", description=__doc__)
    parser.add_argument("--callers", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=2)
    uvloop.run(main(parser.parse_args()))
