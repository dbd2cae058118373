"""Each server under test: how to start it, subscribe to it, and publish to it."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from string import Template

import httpx2
import psutil

from benchmarks.gateway.load import Greeting
from benchmarks.gateway.publisher import encode
from benchmarks.idle import until_idle
from benchmarks.stack import JWT_SECRET, clean_environment, token
from handrail import broker
from handrail_cli.stack.child import Child, Startable
from handrail_cli.stack.ports import HOST, free_port, is_listening
from handrail_cli.stack.service import HANDRAIL

PEERS = Path(__file__).parent / "peers"


def subscribe_frame(run, **more):
    data = {"graph_exec_id": run, **more}
    return json.dumps({"method": "subscribe_graph_execution", "data": data})


class Server(Startable):
    def __init__(self, folder, rabbitmq, publisher, cores):
        self.folder = folder / self.key
        self.folder.mkdir(exist_ok=True)
        self.port = free_port()
        self.child = Child(self.key, self.folder)
        self.exchange = f"bench.{self.key}"
        self.environment = clean_environment()
        self._rabbitmq = rabbitmq
        self._publisher = publisher
        self._cores = cores

    @staticmethod
    def missing():
        """How to get this server, if it is not here."""

    async def start(self):
        await self.declare()
        self.child.launch(self.command(), self.environment, cwd=self.folder)
        self.process = psutil.Process(self.child.pid)
        if self._cores:
            self.process.cpu_affinity(self._cores)
        await self.child.until(self.is_ready)

    async def stop(self):
        await self.child.kill()

    async def is_ready(self):
        return is_listening(self.port)

    def arguments(self):
        return [str(self.port), self._rabbitmq.url, self.exchange]

    def greeting(self, user, run, **more):
        return Greeting(f"/ws?user={user}", (subscribe_frame(run, **more),), 1)

    def message(self, user, run, event):
        return event

    def encode(self, user, run, event):
        return encode(self.exchange, user, self.message(user, run, event))

    def prepare(self, events):
        """What `send` takes: one message for each event."""
        return b"".join(self.encode(*event) for event in events)

    def send(self, messages):
        self._publisher.send(messages)

    async def declare(self):
        """Declare the exchange. The broker answers once it has routed all that was sent."""
        await self._publisher.declare(self.exchange, self.exchange == broker.EVENTS_EXCHANGE)

    def cpu(self):
        """Seconds of user and system time, in all its threads."""
        if sys.platform == "linux":
            # The process's own CPU clock, which is exact where /proc counts in hundredths.
            return time.clock_gettime(~self.child.pid << 3 | 2)
        return sum(self.process.cpu_times()[:2])

    async def settle(self):
        await until_idle(self.cpu, below=0.003)


class Handrail(Server):
    key, name = "handrail", "Handrail"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.exchange = broker.EVENTS_EXCHANGE
        self.environment |= {
            "HANDRAIL_JWT_SECRET": JWT_SECRET,
            "HANDRAIL_AMQP_URL": self._rabbitmq.url,
            "HANDRAIL_STREAM_URL": self._rabbitmq.stream_url,
            # One event reaches many sockets only if they are all one user's.
            "HANDRAIL_MAX_SOCKETS_PER_USER": "10000",
        }

    def command(self):
        return [*HANDRAIL, "serve", "gateway", "--port", str(self.port)]

    async def is_ready(self):
        return is_listening(self.port) and (await self._get("/readyz")).is_success

    async def start_afresh(self):
        """On an empty stream, so that it holds nothing of what was measured before."""
        await self.stop()
        await self._publisher.delete(broker.EVENTS_STREAM)
        await self.start()

    def batch(self, events):
        """As `prepare`, in one message, which is how the review service publishes."""
        lines = b"\n".join(event for _, _, event in events)
        return encode(self.exchange, "", lines, broker.NDJSON)

    async def metric(self, name):
        lines = (await self._get("/metrics")).text.splitlines()
        return next(float(x.split()[1]) for x in lines if x.startswith(f"handrail_gateway_{name} "))

    def greeting(self, user, run, since="now", **more):
        return Greeting(f"/ws?token={token(user)}", (subscribe_frame(run, since=since, **more),), 1)

    async def _get(self, path):
        async with httpx2.AsyncClient(trust_env=False, timeout=60) as client:
            return await client.get(f"http://{HOST}:{self.port}{path}")


class WithRstream(Handrail):
    key, name = "rstream", "Handrail, with rstream's consumer"

    def command(self):
        program = [sys.executable, "-P", PEERS / "with_rstream.py"]
        return [*program, "serve", "gateway", "--port", str(self.port)]


class Baseline(Server):
    key, name = "baseline", "Baseline, uvicorn's defaults"
    compression = "deflate"

    def command(self):
        return [sys.executable, PEERS / "baseline.py", *self.arguments(), self.compression]

    def greeting(self, user, run):
        greeting = super().greeting(user, run)
        greeting.compression = self.compression == "deflate"
        return greeting


class PlainBaseline(Baseline):
    key, name = "plain", "Baseline, compression off"
    compression = "plain"


class SocketIo(Server):
    key, name = "socketio", "python-socketio"

    @staticmethod
    def missing():
        if not find_spec("socketio"):
            return "pip install -r benchmarks/gateway/requirements.txt"
        return None

    def command(self):
        return [sys.executable, PEERS / "socket_io.py", *self.arguments()]

    def greeting(self, user, run):
        join = "40" + json.dumps({"room": f"{user}.{run}"})
        return Greeting("/socket.io/?EIO=4&transport=websocket", (join,), 2)

    def message(self, user, run, event):
        # What its manager's `emit` publishes.
        envelope = b'{"method":"emit","event":"node","namespace":"/","room":"%b","data":[%b]}'
        return envelope % (f"{user}.{run}".encode(), event)


class NodeWs(Server):
    key, name = "node", "Node `ws`"

    @staticmethod
    def missing():
        return None if shutil.which("npm") else "install Node.js 20 or later, with npm"

    def command(self):
        if not (self.folder / "node_modules").exists():
            for name in ("package.json", "node_ws.js"):
                shutil.copy(PEERS / name, self.folder)
            install = ["npm", "install", "--silent", "--no-audit", "--ignore-scripts"]
            subprocess.run(install, cwd=self.folder, check=True)
        return ["node", "node_ws.js", *self.arguments()]


class Nchan(Server):
    key, name = "nchan", "Nchan"
    module = Path(os.environ.get("NCHAN_MODULE", "/usr/lib/nginx/modules/ngx_nchan_module.so"))
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")

    @classmethod
    def missing(cls):
        if not (cls.program and cls.module.exists()):
            return "apt-get install nginx libnginx-mod-nchan, or set NCHAN_MODULE to its .so"
        return None

    def command(self):
        template = Template((PEERS / "nchan.conf").read_text())
        configuration = self.folder / "nginx.conf"
        configuration.write_text(template.safe_substitute(module=self.module, port=self.port))
        return [self.program, "-p", self.folder, "-c", configuration, "-e", "stderr"]

    def greeting(self, user, run):
        return Greeting(f"/ws?id={user}.{run}")

    async def start(self):
        await super().start()
        loop = asyncio.get_running_loop()
        self._link, _ = await loop.create_connection(asyncio.Protocol, HOST, self.port)

    def encode(self, user, run, event):
        request = "POST /publish?id={}.{} HTTP/1.1\r\nHost: bench\r\nContent-Length: {}\r\n\r\n"
        return request.format(user, run, len(event)).encode() + event

    def send(self, messages):
        self._link.write(messages)


SERVERS = [Handrail, Baseline, PlainBaseline, SocketIo, NodeWs, Nchan]
