"""Two replicas of each service, with every connection passing through a proxy that can break."""

import asyncio
import itertools
import os
import secrets
import shutil
import time
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

import jwt

from handrail_cli.stack.service import Service
from handrail_review.audit.keys import SigningKey, new_key
from tests.chaos.presses import stand_in
from tests.chaos.released import Forker, ReleasedChild
from tests.harness import HANDRAIL
from tests.harness.forks import ForkedChild
from tests.harness.proxy import Proxy

DEPLOYED = Path(__file__).with_name("deployed")
EDITIONS = ("cents", "euros")
SERVICES = ("review", "tools", "gateway")
REPLICAS = [f"{service}-{number}" for service in SERVICES for number in (1, 2)]
LINKS = [
    *(f"clients>{replica}" for replica in REPLICAS),
    *(f"{replica}>rabbitmq" for replica in REPLICAS),
    *(f"{replica}>postgres" for replica in REPLICAS if not replica.startswith("gateway")),
    *(f"{replica}>review" for replica in REPLICAS if replica.startswith("tools")),
    *(f"{replica}>tools" for replica in REPLICAS if replica.startswith("review")),
    "clients>rabbitmq",
    "review>slack",
    "tools>provider",
]
PEER_SETTINGS = {"review": "HANDRAIL_REVIEW_URL", "tools": "HANDRAIL_TOOLS_INTERNAL_URL"}
LEASE_SECONDS = 5


@dataclass
class Servers:
    """Running servers that can `stop`, `kill` and `start`; the database is empty."""

    postgres: object
    rabbitmq: object
    database_url: str
    amqp_url: str
    stream_url: str


class Balancer(Proxy):
    """Gives each new connection to the next replica, alive or not."""

    def __init__(self, urls):
        super().__init__(urls[0])
        self._targets = itertools.cycle(map(urlsplit, urls))

    async def _relay(self, from_client, client):
        self._target = next(self._targets)
        await super()._relay(from_client, client)


class Cluster:
    """It begins as the release. `prepare` is called in each process of this checkout."""

    def __init__(self, servers, outsiders, folder, extra_env, prepare):
        """`outsiders` has the addresses of `slack` and the `provider`."""
        self.servers, self.folder = servers, folder
        self._outsiders, self._prepare = outsiders, prepare
        self._deployed = shutil.copytree(DEPLOYED, folder / "deployed")
        self.secrets = {
            "HANDRAIL_JWT_SECRET": secrets.token_hex(32),
            "HANDRAIL_SERVICE_KEY": secrets.token_hex(32),
            "HANDRAIL_AUDIT_KEY": new_key(),
        }
        self.public_key = SigningKey(self.secrets["HANDRAIL_AUDIT_KEY"]).public
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("HANDRAIL_")}
        self.environment = inherited | self.secrets
        settings = {
            "HANDRAIL_CONFIG": str(self._deployed / "handrail.toml"),
            "HANDRAIL_CONNECTIONS_KEY": secrets.token_hex(32),
            "HANDRAIL_REVIEW_AUDIENCE": "handrail-review",
            # The release needs it.
            "HANDRAIL_AUDIT_ERASABLE": "true",
            "HANDRAIL_TOOL_LEASE": str(LEASE_SECONDS),
            "HANDRAIL_AUDIT_CHECKPOINT_INTERVAL": "5",
            "HANDRAIL_DELIVERY_TIMEOUT": "2",
            "HANDRAIL_DELIVERY_FIRST_RETRY": "0.5",
            "HANDRAIL_DELIVERY_LONGEST_RETRY": "5",
            **extra_env,
        }
        self.replicas = {
            name: Service(
                name.partition("-")[0],
                folder / name,
                self.environment | settings | {"CHAOS_REPLICA": name},
            )
            for name in REPLICAS
        }
        self.links = {}

    @asynccontextmanager
    async def running(self):
        async with AsyncExitStack() as stack:
            for name in LINKS:
                self.links[name] = await stack.enter_async_context(self._link(name))
            self._configure(["money.py"], "released.toml")
            release = Forker()
            stack.enter_context(release.process)
            stack.push_async_callback(self._kill_all)
            await self._run_migrate(ReleasedChild("migrate", self.folder, release))
            for name, replica in self.replicas.items():
                replica.child = ReleasedChild(replica.name, self.folder / name, release)
            await asyncio.gather(*(replica.start() for replica in self.replicas.values()))
            yield self

    async def upgrade(self):
        """Stop the services, migrate, and start this checkout's."""
        replicas = self.replicas.values()
        await asyncio.gather(*(replica.stop() for replica in replicas))
        self._configure(["steady.py", "fragile.py"], "upgraded.toml", "released.toml")
        await self._run_migrate(ForkedChild("migrate", self.folder, self._prepare))
        for name, replica in self.replicas.items():
            replica.child = ForkedChild(replica.name, self.folder / name, self._prepare)
            replica.environment |= {"CHAOS_EDITION": EDITIONS[0]}
        await asyncio.gather(*(replica.start() for replica in replicas))

    def change_tools(self, name):
        """From that runner's next start. Every second change is a rollback."""
        variables = self.replicas[name].environment
        (variables["CHAOS_EDITION"],) = set(EDITIONS) - {variables["CHAOS_EDITION"]}

    def urls(self, service):
        """Where clients reach the service's replicas."""
        return [self.links[f"clients>{service}-{number}"].url for number in (1, 2)]

    def token(self, user, aud="handrail-review", **claims):
        claims |= {"sub": user, "aud": aud, "exp": time.time() + 86400}
        return jwt.encode(claims, self.secrets["HANDRAIL_JWT_SECRET"])

    def _configure(self, tools, *parts):
        text = "\n".join([f"tools = {tools}", *((DEPLOYED / part).read_text() for part in parts)])
        blanks = {"bot_token": stand_in.BOT_TOKEN, "app_token": stand_in.APP_TOKEN}
        blanks |= {name.partition(">")[2]: link.url for name, link in self.links.items()}
        (self._deployed / "handrail.toml").write_text(Template(text).substitute(blanks))

    def _link(self, name):
        source, target = name.split(">")
        if target in self._outsiders:
            return Proxy(self._outsiders[target])
        if source == "clients":
            return Proxy(self.replicas[target].url if target in REPLICAS else self.servers.amqp_url)
        variables = self.replicas[source].environment
        if setting := PEER_SETTINGS.get(target):
            link = Balancer([self.replicas[f"{target}-{number}"].url for number in (1, 2)])
            variables[setting] = link.url
        elif target == "postgres":
            link = Proxy(self.servers.database_url)
            variables["HANDRAIL_DATABASE_URL"] = link.url
        elif source == "gateway-1":
            # One gateway reads by the stream protocol, and the other by AMQP.
            link = Proxy(self.servers.stream_url)
            variables["HANDRAIL_STREAM_URL"] = link.url
            variables["HANDRAIL_AMQP_URL"] = self.servers.amqp_url
        else:
            link = Proxy(self.servers.amqp_url)
            variables["HANDRAIL_AMQP_URL"] = link.url
        return link

    async def _run_migrate(self, child):
        database = {"HANDRAIL_DATABASE_URL": self.servers.database_url}
        child.launch([*HANDRAIL, "migrate"], self.environment | database)
        try:
            if await child.wait(120) != 0:
                raise child.failure("failed")
        finally:
            await child.kill()

    async def _kill_all(self):
        """A signal to our process group ends the fork server, and its children then seem dead."""
        children = [replica.child for replica in self.replicas.values()]
        await asyncio.gather(*(c.kill() if c.running else c.stop_leftover() for c in children))
