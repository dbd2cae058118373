"""What every server is put through.

A figure is the CPU time of the server's process, kernel included, on a core of its own. Handrail
runs as shipped, with sign-in, validation and the replay window. Memory is a fresh process's growth
with 10,000 sockets.
"""

import time
import uuid
from dataclasses import dataclass
from statistics import median

from benchmarks.gateway.load import Crowd, make_event


@dataclass(frozen=True)
class Workload:
    title: str
    burst: int = 1
    shared: bool = True
    """Whether all sockets watch one run, or each its own user's."""
    one_by_one: bool = False
    """Whether each event waits for the one before, so that the server wakes for each."""


FAN_OUT = Workload("1 event to 1,000 sockets")
BURSTS = Workload("Bursts of 20 to 1,000 sockets", burst=20)
USERS = Workload("1,000 users, an event each", shared=False)
TRICKLE = Workload("The same, one at a time", shared=False, one_by_one=True)
WORKLOADS = {"fan-out": FAN_OUT, "bursts": BURSTS, "users": USERS, "trickle": TRICKLE}


class Trial:
    """One workload on one server. Each step ends when its last event has been counted."""

    def __init__(self, server, workload, sockets=1000):
        self.server = server
        self.costs, self.client_costs = [], []
        self._workload = workload
        self._run = uuid.uuid4().hex
        self._users = ["user" if workload.shared else f"user{n}" for n in range(sockets)]
        self.crowd = Crowd()

    @property
    def cost(self):
        return median(self.costs)

    def greeting(self, user):
        return self.server.greeting(user, self._run)

    async def connect(self):
        await self.crowd.join(self.server.port, list(map(self.greeting, self._users)))
        await self.server.settle()

    async def disconnect(self):
        self.crowd.leave()
        await self.server.settle()

    async def round(self, seconds):
        """Record the microseconds of CPU that a delivery cost the server, and this process."""
        workload, delivered, client = self._workload, 0, 0
        users = self._users
        step = 1 if workload.one_by_one else len(users) * workload.burst
        end, before = time.monotonic() + seconds, self.server.cpu()
        while time.monotonic() < end:
            if workload.one_by_one:
                recipients = [users[delivered % len(users)]]
            else:
                recipients = users[:1] * workload.burst if workload.shared else users
            messages = self.server.prepare(make_event(user, self._run) for user in recipients)
            client -= time.process_time()
            self.server.send(messages)
            await self.crowd.tally.until(step)
            client += time.process_time()
            delivered += step
        self.costs.append((self.server.cpu() - before) / delivered * 1e6)
        self.client_costs.append(client / delivered * 1e6)


async def interleave(trials, rounds, seconds):
    """Give the trials their rounds in turn, after one to warm up, each time from the next."""
    for trial in trials:
        await trial.connect()
        await trial.round(seconds)
        del trial.costs[:], trial.client_costs[:]
    for turn in range(rounds):
        for index in range(len(trials)):
            await trials[(turn + index) % len(trials)].round(seconds)
    for trial in trials:
        await trial.disconnect()


async def idle_kib(server, sockets=10_000):
    """The resident memory that each subscribed socket adds to a fresh process."""
    await server.settle()
    before = server.process.memory_info().rss
    trial = Trial(server, USERS, sockets)
    await trial.connect()
    grown = server.process.memory_info().rss - before
    await server.stop()
    trial.crowd.leave()
    return grown / sockets / 1024
