"""The gateway beside its peers, on a private RabbitMQ. Takes about ten minutes."""

import argparse
import secrets
import sys
from contextlib import AsyncExitStack

import psutil

from benchmarks.gateway import chats, readers, report, stress
from benchmarks.gateway.publisher import Publisher
from benchmarks.gateway.servers import SERVERS
from benchmarks.gateway.workloads import WORKLOADS, Trial, idle_kib, interleave
from benchmarks.scratch import run_in_scratch
from handrail_cli.stack.rabbitmq import RabbitMQ
from handrail_gateway.main import allow_many_sockets

PARTS = ["memory", *WORKLOADS, "latency", "readers", "scaling", "stampede"]
PARTS += ["chats", "flood", "finished"]
# python-socketio's manager declares a kind of queue that RabbitMQ is retiring.
BROKER_SETTINGS = {"deprecated_features.permit.transient_nonexcl_queues": "true"}


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks gateway", description=__doc__)
    peers = [server.key for server in SERVERS[1:]]
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.4, help="the length of a round")
    parser.add_argument("--chats", type=int, nargs="+", default=[100, 500], help="at once")
    parser.add_argument("--finished", type=int, default=3000, help="chats, in whole hundreds")
    return parser.parse_args()


def available(peers):
    for kind in SERVERS:
        if kind is SERVERS[0] or kind.key in peers:
            if remedy := kind.missing():
                print(f"{kind.name} is left out. To include it: {remedy}\n")
            else:
                yield kind


def share_cores():
    """Keep one core for the server under test. The broker inherits the others from us."""
    me = psutil.Process()
    cores = me.cpu_affinity() if hasattr(me, "cpu_affinity") else []
    if len(cores) < 2:
        return []
    me.cpu_affinity(cores[:-1])
    return cores[-1:]


async def measure(servers, folder, cores, options):
    ours, parts, memory, trials = servers[0], options.parts, {}, {}
    async with AsyncExitStack() as running:
        for server in servers:
            await running.enter_async_context(server)
            if "memory" in parts:
                progress(f"memory of {server.name}")
                memory[server.key] = await idle_kib(server)
                await server.start()
        for name, workload in WORKLOADS.items():
            if name in parts:
                progress(name)
                entrants = [Trial(server, workload) for server in servers]
                await interleave(entrants, options.rounds, options.seconds)
                trials[workload] = {trial.server.key: trial for trial in entrants}
        if trials or memory:
            report.comparison(servers, trials, memory)
        if "chats" in parts:
            progress("chats")
            pair = [server for server in servers if server.key in ("handrail", "node")]
            seconds = 5 * options.seconds
            report.chats(await chats.compare(pair, options.chats, options.rounds, seconds))
        if "flood" in parts:
            progress("a flood of text")
            report.flood(await chats.flood(ours, options.rounds))
        p99 = await stress.latency(ours, options.rounds) if "latency" in parts else None
        if trials or memory or p99:
            report.targets(trials, memory, p99)
        if "readers" in parts:
            progress("readers")
            pairs = await readers.compare(ours, folder, cores, options.rounds, options.seconds)
            report.readers(pairs)
        if "scaling" in parts:
            progress("scaling")
            report.scaling(await stress.scaling(ours, options.rounds, options.seconds))
        if "stampede" in parts:
            progress("stampede")
            print(await stress.stampede(ours))
        if "finished" in parts:
            progress("finished chats")
            report.finished(await chats.memory(ours, options.finished))


def progress(step):
    print(f"Measuring: {step}", file=sys.stderr, flush=True)


async def main(folder, options):
    allow_many_sockets()
    cores = share_cores()
    async with RabbitMQ(folder / "broker", secrets.token_hex(), settings=BROKER_SETTINGS) as broker:
        publisher = await Publisher().connect(broker.url)
        servers = [kind(folder, broker, publisher, cores) for kind in available(options.peers)]
        await measure(servers, folder, cores, options)
        publisher.close()


if __name__ == "__main__":
    run_in_scratch(main, parse_options())
