"""Chats that stream text: what a piece costs, whom a flood delays, and what is left behind.

Each chat has its own user and socket. Handrail also keeps each step's text for a page that reloads,
while `ws` only relays it. The chats that a core carries are worked out from the cost of a piece,
which falls as more arrive together.
"""

import asyncio
import json
import time
import uuid
from itertools import count, islice

from benchmarks.gateway.load import Crowd, make_event, words
from benchmarks.gateway.workloads import Trial, interleave

PIECES_A_SECOND = 20
PIECES_AN_ANSWER = 100
FLOOD, EVENTS_A_BATCH = 10_000, 100
# The window keeps finished steps up to its size, so a small one is full before the first reading.
SMALL_WINDOW = "4MiB"


def answer(user, run, pieces=PIECES_AN_ANSWER):
    """One step's events, as the SDK sends them: its start, its pieces and its whole text."""
    ids = {"user_id": user, "graph_id": "support", "graph_exec_id": run}
    ids |= {"node_exec_id": str(uuid.uuid4()), "node_id": "answer"}

    def line(event_type, **more):
        event = {"event_type": event_type, **ids, **more}
        return user, run, json.dumps(event, separators=(",", ":"), ensure_ascii=False).encode()

    def step(status, **more):
        return line("node_execution_update", event_id=uuid.uuid4().hex, status=status, **more)

    yield step("RUNNING")
    text = ""
    for number in range(pieces):
        piece = words(3) + ("… " if number % 10 == 0 else " ")
        yield line("text_delta", offset=len(text), text=piece)
        text += piece
    yield step("COMPLETED", output_data={"text": [text]})


class Chats(Trial):
    """Each chat has its own user and socket. Pieces are sent by the clock, evenly spread."""

    def __init__(self, server, chats):
        super().__init__(server, None, 0)
        self.rates = []
        self._users = [f"user{n}" for n in range(chats)]
        self._events = self._in_turn()

    def greeting(self, user):
        return self.server.greeting(user, self._run, text=True)

    async def round(self, seconds):
        rate = len(self._users) * PIECES_A_SECOND
        messages = [self.server.encode(*each) for each in islice(self._events, int(rate * seconds))]
        before, start, sent = self.server.cpu(), time.monotonic(), 0
        while sent < len(messages):
            due = int((time.monotonic() - start) * rate) + 1
            self.server.send(b"".join(messages[sent:due]))
            sent = due
            await asyncio.sleep(0.001)
        await self.crowd.tally.until(len(messages))
        self.costs.append((self.server.cpu() - before) / len(messages) * 1e6)
        self.rates.append(len(messages) / (time.monotonic() - start))

    def _in_turn(self):
        def chat(number, user):
            # The first answers differ in length, so that they do not all end together.
            yield from answer(user, self._run, 1 + number % PIECES_AN_ANSWER)
            for _ in count():
                yield from answer(user, self._run)

        for turn in zip(*map(chat, count(), self._users), strict=True):
            yield from turn


async def compare(servers, sizes, rounds, seconds):
    """For each number of chats, each server's trial."""
    trials = {size: [Chats(server, size) for server in servers] for size in sizes}
    for entrants in trials.values():
        await interleave(entrants, rounds, seconds)
    return trials


async def flood(server, rounds):
    """By kind of flood, the milliseconds that another user's event takes, just behind one."""
    run = uuid.uuid4().hex
    flooded = await Crowd().join(server.port, [server.greeting("loud", run, text=True)])
    reviewer = await Crowd().join(server.port, [server.greeting("reviewer", run)])

    def pieces():
        return list(islice(answer("loud", run, FLOOD), 1, FLOOD + 1))

    def others():
        # The same lines as a step's events, which are about the cheapest that there are.
        kind = b'"node_execution_update","status":"RUNNING"'
        return [(*ids, line.replace(b'"text_delta"', kind)) for *ids, line in pieces()]

    floods = {"No flood": list, "Other events": others, "Pieces of text": pieces}
    delays = {name: [] for name in floods}
    for _ in range(rounds + 1):
        for name, make in floods.items():
            events = make()
            starts = range(0, len(events), EVENTS_A_BATCH)
            sent = [server.batch(events[n : n + EVENTS_A_BATCH]) for n in starts]
            sent.append(server.prepare([make_event("reviewer", run)]))
            start = time.perf_counter()
            server.send(b"".join(sent))
            await reviewer.tally.until(1)
            delays[name].append((time.perf_counter() - start) * 1000)
            await flooded.tally.until(len(events))
            await server.settle()
    flooded.leave()
    reviewer.leave()
    return {name: found[1:] for name, found in delays.items()}


async def memory(server, chats, at_once=100, pieces=20):
    """A fresh gateway's MiB and kept text, after `chats` finished chats and ten times as many."""
    server.environment["HANDRAIL_MAX_REPLAY_BYTES"] = SMALL_WINDOW
    await server.start_afresh()
    readings = {}
    for finished in range(at_once, 10 * chats + 1, at_once):
        ids = [(f"user{finished + n}", uuid.uuid4().hex) for n in range(at_once)]
        crowd = await Crowd().join(server.port, [server.greeting(*each, text=True) for each in ids])
        for turn in zip(*(answer(*each, pieces) for each in ids), strict=True):
            server.send(server.batch(turn))
        await crowd.tally.until(at_once * (pieces + 2))
        crowd.leave()
        if finished in (chats, 10 * chats):
            await server.settle()
            resident = server.process.memory_info().rss / 2**20
            readings[finished] = resident, await server.metric("text_bytes")
    return readings
