"""The load: varied events, and sockets that count frames without decoding them."""

import asyncio
import json
import random
import socket
import struct
import time
import uuid
from collections import deque
from dataclasses import dataclass

from websockets.frames import Frame, Opcode

from handrail_cli.stack.ports import HOST

PATIENCE = 60
_UPGRADE = (
    "GET {} HTTP/1.1\r\nHost: bench\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n{}\r\n"
)
_OFFER = "Sec-WebSocket-Extensions: permessage-deflate; client_max_window_bits\r\n"
_random = random.Random(0)
_WORDS = [
    "".join(_random.choices("etaoinshrdlucmfw", k=_random.randint(2, 9))) for _ in range(2000)
]


def words(count):
    return " ".join(_random.choices(_WORDS, k=count))


def make_event(user, run, size=600):
    """A node event with its own ids and words, within a fifth of `size` bytes."""
    event = {
        "event_type": "node_execution_update",
        "event_id": uuid.uuid4().hex,
        "user_id": user,
        "graph_id": "support",
        "graph_exec_id": run,
        "node_exec_id": str(uuid.uuid4()),
        "node_id": _random.choice(_WORDS),
        "status": _random.choice(["QUEUED", "RUNNING", "COMPLETED"]),
        "start_time": f"2026-03-04T05:06:{_random.randrange(60):02}.123456Z",
        "input_data": {"order": _random.getrandbits(40), "amount": _random.randrange(9999) / 100},
        "output_data": {"text": [""]},
    }
    room = int(size * _random.uniform(0.8, 1.2)) - len(json.dumps(event, separators=(",", ":")))
    event["output_data"]["text"] = [words(room // 3)[:room]]
    return user, run, json.dumps(event, separators=(",", ":")).encode()


@dataclass
class Greeting:
    """How to subscribe: the path, what to send, and how many frames answer before events."""

    path: str
    frames: tuple[str, ...] = ()
    answers: int = 0
    compression: bool = False


class Tally:
    """The events that a group of sockets has received."""

    def __init__(self):
        self.count = self.expected = 0
        self.arrivals = None
        self.reached = asyncio.Event()

    async def until(self, more):
        self.expected += more
        if self.count < self.expected:
            self.reached.clear()
            try:
                await asyncio.wait_for(self.reached.wait(), PATIENCE)
            except TimeoutError:
                raise RuntimeError(f"Only {self.count} of {self.expected} arrived") from None
        if self.count != self.expected:
            raise RuntimeError(f"{self.count} events arrived, not {self.expected}")


class Reader(asyncio.Protocol):
    def __init__(self, greeting, tally, keep):
        self.kept = deque(maxlen=keep) if keep else None
        self.ready = asyncio.get_running_loop().create_future()
        self._greeting = greeting
        self._tally = tally
        self._answers = greeting.answers
        self._upgraded = False
        self._rest = b""

    def connection_made(self, transport):
        self.transport = transport
        offer = _OFFER if self._greeting.compression else ""
        transport.write(_UPGRADE.format(self._greeting.path, offer).encode())

    def connection_lost(self, error):
        if not self.ready.done():
            self.ready.set_exception(error or ConnectionError("Closed before it had subscribed"))

    def data_received(self, data):
        data, at, events = self._rest + data, 0, 0
        if not self._upgraded:
            head, found, frames = data.partition(b"\r\n\r\n")
            if not found:
                self._rest = data
                return
            self._on_upgrade(head)
            data = frames
        while len(data) - at >= 2:
            start, size = at + 2, data[at + 1]
            if size >= 126:
                start += 2 if size == 126 else 8
                size = int.from_bytes(data[at + 2 : start])
            if start + size > len(data):
                break
            opcode, at = data[at] & 15, start + size
            if opcode == 1:
                if self.kept is not None:
                    self.kept.append(data[start:at])
                if self._answers:
                    self._on_answer()
                else:
                    events += 1
            elif opcode == Opcode.PING:
                self.send(data[start:at], Opcode.PONG)
        self._rest = data[at:]
        tally = self._tally
        tally.count += events
        if tally.arrivals is not None:
            tally.arrivals += [time.perf_counter()] * events
        if tally.count >= tally.expected:
            tally.reached.set()

    def send(self, payload, opcode=Opcode.TEXT):
        self.transport.write(Frame(opcode, payload).serialize(mask=True))

    def _on_upgrade(self, head):
        self._upgraded = True
        compressed = b"permessage-deflate" in head
        if not head.startswith(b"HTTP/1.1 101") or compressed != self._greeting.compression:
            self.ready.set_exception(ConnectionError(head.decode()))
            return
        for text in self._greeting.frames:
            self.send(text.encode())
        if not self._answers:
            self.ready.set_result(None)

    def _on_answer(self):
        self._answers -= 1
        if not self._answers:
            self.ready.set_result(None)


class Crowd:
    """Subscribed sockets on one server."""

    def __init__(self):
        self.tally = Tally()
        self.readers = []

    async def join(self, port, greetings, at_once=200, keep=0, receive_buffer=None):
        turns, loop = asyncio.Semaphore(at_once), asyncio.get_running_loop()

        async def join_one(greeting):
            async with turns, asyncio.timeout(PATIENCE):
                raw = socket.socket()
                raw.setblocking(False)
                # Leave with a reset: ports in TIME_WAIT would slow the next ten thousand connects.
                raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                if receive_buffer:
                    raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
                await loop.sock_connect(raw, (HOST, port))
                reader = Reader(greeting, self.tally, keep)
                await loop.create_connection(lambda: reader, sock=raw)
                await reader.ready
                return reader

        self.readers += await asyncio.gather(*map(join_one, greetings))
        return self

    def leave(self):
        for reader in self.readers:
            reader.transport.abort()
        self.readers = []
