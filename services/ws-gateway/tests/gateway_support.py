"""Events, a plain WebSocket client and a plain publisher, for the gateway's tests."""

import asyncio
import json
import selectors
import socket
from urllib.parse import urlsplit

import aio_pika
import httpx2
import pytest
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from tests.harness import eventually

PATIENCE = 60
each_build = pytest.mark.parametrize("build", ["tuned", "plain"])
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.integers(2**53, 10**60)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)


def run_event(run="run", user="alice", **more):
    ids = {"id": run, "user_id": user, "graph_id": "graph"}
    return {"event_type": "graph_execution_update", **ids, "status": "RUNNING", **more}


def node_event(run="run", user="alice", **more):
    ids = {"user_id": user, "graph_id": "graph", "graph_exec_id": run}
    step = {"node_exec_id": "call", "node_id": "step", "status": "RUNNING"}
    return {"event_type": "node_execution_update", **ids, **step, **more}


def piece(offset, text, run="run", user="alice", step="call", **more):
    ids = {"user_id": user, "graph_id": "graph", "graph_exec_id": run, "node_exec_id": step}
    return {
        "event_type": "text_delta",
        **ids,
        "node_id": "step",
        "offset": offset,
        "text": text,
        **more,
    }


def notification(n=0, **recipient):
    payload = {"type": "note", "event": "made", "n": n}
    return {"event_type": "notification", **(recipient or {"user_id": "alice"}), "payload": payload}


def numbered(numbers, size=0, **more):
    return [node_event(n=n, input_data={"text": "x" * size}, **more) for n in numbers]


class Publisher:
    def __init__(self, exchange):
        self._exchange = exchange

    async def __call__(self, *events):
        """Publish each as a message of its own."""
        for event in events:
            await self.raw(json.dumps(event).encode())

    async def batch(self, events):
        await self.raw("\n".join(map(json.dumps, events)).encode(), "application/x-ndjson")

    async def raw(self, body, content_type=None, **properties):
        message = aio_pika.Message(body, content_type=content_type, **properties)
        await self._exchange.publish(message, "alice", mandatory=True)


class Client:
    def __init__(self, connection):
        self.connection = connection

    async def send(self, method, data=None):
        await self.connection.send(json.dumps({"method": method, "data": data}))

    async def text(self):
        return await asyncio.wait_for(self.connection.recv(), PATIENCE)

    async def frame(self):
        return json.loads(await self.text())

    async def frames(self, count):
        return [await self.frame() for _ in range(count)]

    async def numbers(self, count):
        return [frame["data"]["n"] for frame in await self.frames(count)]

    async def pieces(self, count):
        return [(each["data"]["offset"], each["data"]["text"]) for each in await self.frames(count)]

    async def ask(self, method, data=None):
        await self.send(method, data)
        return await self.frame()

    async def subscribe(self, run="run", **more):
        reply = await self.ask("subscribe_graph_execution", {"graph_exec_id": run, **more})
        assert reply["success"] is True, reply
        return reply

    async def assert_quiet(self):
        """Frames come in order, so a pong shows that nothing was waiting."""
        assert (await self.ask("heartbeat"))["data"] == "pong"

    async def until_closed(self):
        """The frames that are left, and the close code."""
        frames = []
        with pytest.raises(ConnectionClosed):
            while True:
                frames.append(await self.frame())
        return frames, self.connection.close_code

    async def close_code(self):
        frames, code = await self.until_closed()
        assert frames == []
        return code

    def stall(self):
        self.connection.transport.pause_reading()

    def has_unread_bytes(self):
        with selectors.DefaultSelector() as selector:
            own = self.connection.transport.get_extra_info("socket")
            selector.register(own, selectors.EVENT_READ)
            return bool(selector.select(0))

    def unstall(self):
        self.connection.transport.resume_reading()


class Gateway:
    def __init__(self, url, token, clients):
        self.url = url
        self.ws_url = url.replace("http", "ws") + "/ws"
        self._token = token
        self._clients = clients

    async def connect(self, user="alice", token=None, narrow=False, **options):
        """A socket signed in by its address, unless `user` is None.

        A `narrow` one has a small kernel buffer, so that the gateway soon feels it stall.
        """
        token = token or (user and self._token(user))
        if narrow:
            options["sock"] = socket.socket()
            options["sock"].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * 1024)
            options["sock"].connect(("127.0.0.1", urlsplit(self.url).port))
        options = {"max_size": None, "max_queue": None, "compression": None} | options
        url = self.ws_url + (f"?token={token}" if token else "")
        connection = await connect(
            url, proxy=None, ping_interval=None, open_timeout=PATIENCE, **options
        )
        self._clients.append(connection)
        return Client(connection)

    async def subscriber(self, run="run", user="alice", narrow=False, **more):
        client = await self.connect(user, narrow=narrow)
        client.reply = await client.subscribe(run, **more)
        return client

    async def get(self, path, **options):
        async with httpx2.AsyncClient(trust_env=False, verify=False, timeout=PATIENCE) as http:
            return await http.get(self.url + path, **options)

    async def until_ready(self, status=200):
        async def answer():
            response = await self.get("/readyz")
            return response.status_code == status and response

        return await eventually(answer)

    async def metric(self, name, **labels):
        for family in text_string_to_metric_families((await self.get("/metrics")).text):
            for sample in family.samples:
                if sample.name == f"handrail_gateway_{name}" and sample.labels == labels:
                    return sample.value
        raise KeyError(name)

    async def until(self, name, value, **labels):
        async def reached():
            assert await self.metric(name, **labels) == value
            return True

        await eventually(reached)
