"""One kind of call to one server, and what was measured of it."""

import statistics
import time
from dataclasses import dataclass, field

import psutil

from benchmarks.idle import until_idle
from benchmarks.peer import Peer
from benchmarks.tools.load import Request, Round, run_round
from handrail_cli.stack.service import Service

OLD, NEW = "2025-11-25", "2026-07-28"
# One tick of a CPU clock that counts in hundredths of a second is still idle.
IDLE = 0.015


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

    @property
    def pid(self) -> int:
        return self.server.child.pid

    async def run(self, callers: int, seconds: float) -> Round:
        return await run_round(self.server.port, self.request, callers, seconds)

    async def measure(self, callers: int, seconds: float) -> None:
        server = psutil.Process(self.pid)
        with_workers = [server, *server.children(recursive=True)]

        def cpu() -> float:
            return sum(sum(process.cpu_times()[:2]) for process in with_workers)

        await until_idle(cpu, IDLE)
        before, own_before = cpu(), time.process_time()
        done = await self.run(callers, seconds)
        self.client_load.append((time.process_time() - own_before) / done.seconds)
        # What a server still has to do for these calls is theirs, not the next row's.
        await until_idle(cpu, IDLE)
        self.server_cpu.append((cpu() - before) / done.calls)
        self.rates.append(done.calls / done.seconds)

    def cells(self) -> list[str]:
        ratio = ""
        if self.against:
            times = self.rate / max(row.rate for row in self.against)
            verdict = "met" if times >= self.target else "MISSED"
            ratio = f"{times:.2f}× (target {self.target:g}×: {verdict})"  # noqa: RUF001
        spread = f"{min(self.rates):,.0f} to {max(self.rates):,.0f}"
        cpu = statistics.median(self.server_cpu) * 1e6
        return [self.label, f"{self.rate:,.0f}", spread, f"{cpu:,.0f}", ratio]
