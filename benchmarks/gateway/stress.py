"""What only the gateway is put through: ten times the sockets, a stalled reader, a stampede."""

import json
import time
import uuid
from statistics import median, quantiles

from benchmarks.gateway.load import Crowd, make_event
from benchmarks.gateway.servers import subscribe_frame
from benchmarks.gateway.workloads import FAN_OUT, USERS, Trial


async def scaling(server, rounds, seconds):
    """Microseconds of CPU at each size: the medians of interleaved rounds."""
    costs = {}
    for _ in range(rounds):
        for sockets in (1000, 10_000):
            for title, workload in ("An event, one run", FAN_OUT), ("An event, own runs", USERS):
                trial, start = Trial(server, workload, sockets), server.cpu()
                await trial.connect()
                connecting = server.cpu() - start
                await trial.round(seconds)
                start = server.cpu()
                await trial.disconnect()
                found = {title: trial.cost}
                if workload is USERS:
                    found["Connect, sign in and subscribe"] = connecting / sockets * 1e6
                    found["Disconnect"] = (server.cpu() - start) / sockets * 1e6
                for name, cost in found.items():
                    costs.setdefault(name, {}).setdefault(sockets, []).append(cost)
    return {name: [median(found) for found in sizes.values()] for name, sizes in costs.items()}


async def latency(server, rounds, readers=100, events=500):
    """The p99 in milliseconds from publishing to reading, without and with a stalled reader."""
    run = uuid.uuid4().hex
    crowd = await Crowd().join(server.port, [server.greeting("user", run)] * readers)

    async def p99():
        delays = []
        for _ in range(events):
            message, crowd.tally.arrivals = server.prepare([make_event("user", run)]), []
            sent = time.perf_counter()
            server.send(message)
            await crowd.tally.until(readers)
            delays += [arrival - sent for arrival in crowd.tally.arrivals]
        return quantiles(delays, n=100)[98] * 1000

    alone, beside = [], []
    for _ in range(rounds):
        alone.append(await p99())
        stalled = await _stall(server, run)
        beside.append(await p99())
        if not await server.metric("unsent_bytes"):
            raise RuntimeError("The stalled reader was cut before the round ended")
        stalled.leave()
    crowd.leave()
    return median(alone), median(beside)


async def _stall(server, run):
    """A subscriber of `run` that reads nothing, with the kernel's buffers already full."""
    bulk, greeting = uuid.uuid4().hex, server.greeting("user", run)
    greeting.frames += (subscribe_frame(bulk),)
    greeting.answers += 1
    crowd = await Crowd().join(server.port, [greeting], receive_buffer=4096)
    crowd.readers[0].transport.pause_reading()
    while not await server.metric("unsent_bytes"):
        server.send(server.prepare(make_event("user", bulk, 100_000) for _ in range(10)))
        await server.settle()
    return crowd


async def stampede(server, clients=5000, missed=10):
    """Kill the gateway, publish, start it, and have every client resume in the same instant."""
    run, users = uuid.uuid4().hex, [f"user{n}" for n in range(clients)]
    crowd = await Crowd().join(server.port, [server.greeting(u, run) for u in users], keep=1)
    cursors = [json.loads(reader.kept[0])["cursor"] for reader in crowd.readers]
    await server.stop()
    crowd.leave()
    published = [[make_event(user, run) for _ in range(missed)] for user in users]
    server.send(server.prepare(event for events in published for event in events))
    await server.declare()
    started = time.monotonic()
    await server.start()
    warming = time.monotonic() - started

    greetings = [server.greeting(u, run, c) for u, c in zip(users, cursors, strict=True)]
    started = time.monotonic()
    await crowd.join(server.port, greetings, at_once=clients, keep=missed + 1)
    await crowd.tally.until(clients * missed)
    resuming = time.monotonic() - started
    recovered = 0
    for reader, events in zip(crowd.readers, published, strict=True):
        reply, *frames = map(json.loads, reader.kept)
        wanted = [json.loads(event)["event_id"] for _, _, event in events]
        recovered += reply["recovered"] and [f["data"]["event_id"] for f in frames] == wanted
    window = await server.metric("replay_bytes")
    crowd.leave()
    return (
        f"{recovered:,} of {clients:,} clients resumed at once on a restarted gateway and got the "
        f"{missed} events that each had missed, in {resuming:.1f} s. Starting and warming a window "
        f"of {window / 2**20:.0f} MiB took {warming:.1f} s before that."
    )
