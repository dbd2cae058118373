"""The servers under test, each a process on loopback."""

import os
import secrets
import sys
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import jwt

from handrail.service.migrations import migrate
from handrail_cli.services import PACKAGES_WITH_SCHEMA
from handrail_cli.stack.child import Child, Startable
from handrail_cli.stack.ports import free_port, is_listening
from handrail_cli.stack.postgres import Postgres
from handrail_cli.stack.rabbitmq import RabbitMQ
from handrail_cli.stack.service import Service

HERE = Path(__file__).parent


class Peer(Startable):
    def __init__(self, mode: str, folder: Path) -> None:
        self.mode = mode
        self.port = free_port()
        self.child = Child(f"fastmcp-{mode}", folder)

    async def start(self) -> None:
        async def listens() -> bool:
            return is_listening(self.port)

        command = [sys.executable, HERE / "peer.py", str(self.port), self.mode]
        self.child.launch(command, os.environ | {"FASTMCP_CHECK_FOR_UPDATES": "off"})
        await self.child.until(listens)

    async def stop(self) -> int | None:
        return await self.child.stop()


@dataclass(frozen=True)
class Servers:
    ours: Service
    auth: dict[str, str]
    peer_json: Peer
    peer_stream: Peer


@asynccontextmanager
async def running(folder: Path) -> AsyncIterator[Servers]:
    async with AsyncExitStack() as stack:
        start = stack.enter_async_context
        secret = secrets.token_hex(32)
        postgres = await start(Postgres(folder / "postgres", secrets.token_hex(16)))
        rabbitmq = await start(RabbitMQ(folder / "rabbitmq", secrets.token_hex(16)))
        for package in PACKAGES_WITH_SCHEMA:
            await migrate(postgres.url, package)
        config = folder / "handrail.toml"
        config.write_text('tools = ["benchmarks.tools.trivial_tools"]')
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("HANDRAIL_")}
        environment = inherited | {
            "PYTHONPATH": str(HERE.parents[1]),
            "HANDRAIL_CONFIG": str(config),
            "HANDRAIL_DATABASE_URL": postgres.url,
            "HANDRAIL_AMQP_URL": rabbitmq.url,
            "HANDRAIL_REVIEW_URL": f"http://127.0.0.1:{free_port()}",
            "HANDRAIL_JWT_SECRET": secret,
            "HANDRAIL_SERVICE_KEY": secrets.token_hex(32),
            # The limiter still counts every call.
            "HANDRAIL_MAX_TOOL_CALLS_PER_SECOND": "1000000",
            "HANDRAIL_MAX_TOOL_CALL_BURST": "1000000",
        }
        claims = {"sub": "alice", "aud": "authenticated", "exp": int(time.time()) + 3600}
        yield Servers(
            await start(Service("tools", folder, environment)),
            {"Authorization": f"Bearer {jwt.encode(claims, secret)}"},
            await start(Peer("json", folder)),
            await start(Peer("stream", folder)),
        )
