"""One PostgreSQL with fsync on, one RabbitMQ, and review services as shipped, all on loopback."""

import os
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import jwt

from handrail.service.database import connect
from handrail.service.migrations import migrate
from handrail_cli.stack.postgres import Postgres
from handrail_cli.stack.rabbitmq import RabbitMQ
from handrail_cli.stack.service import Service
from handrail_review.audit.keys import new_key

POLICIES = """
[[policy]]
name = "large-refunds"
nodes = ["refund"]
when = "data.amount > 500"
reviewers = ["group:finance"]
quorum = 2

[[policy]]
name = "other-refunds"
nodes = ["refund"]
reviewers = ["group:support"]
expires_in = "4h"
"""


class Servers:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.postgres = Postgres(folder / "postgres", secrets.token_hex(16))
        self.rabbitmq = RabbitMQ(folder / "rabbitmq", secrets.token_hex(16))
        self.key = secrets.token_hex(32)
        self._secret = secrets.token_hex(32)
        self.owner = self._token("alice")
        self.reviewer = self._token("sam", "support")
        (folder / "handrail.toml").write_text(POLICIES)

    async def database(self, name: str, migrated: bool = True) -> str:
        connection = await connect(self.postgres.url)
        await connection.execute(f"CREATE DATABASE {name}")
        await connection.close()
        url = f"{self.postgres.url.rpartition('/')[0]}/{name}"
        if migrated:
            await migrate(url, "handrail_review")
        return url

    def settings(self, database_url: str) -> dict[str, str]:
        return {
            "HANDRAIL_CONFIG": str(self.folder / "handrail.toml"),
            "HANDRAIL_DATABASE_URL": database_url,
            "HANDRAIL_AMQP_URL": self.rabbitmq.url,
            "HANDRAIL_JWT_SECRET": self._secret,
            "HANDRAIL_SERVICE_KEY": self.key,
            "HANDRAIL_AUDIT_KEY": new_key(),
        }

    def service(self, database_url: str) -> Service:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("HANDRAIL_")}
        folder = self.folder / database_url.rpartition("/")[2]
        return Service("review", folder, inherited | self.settings(database_url))

    def _token(self, user: str, *groups: str) -> str:
        claims = {"sub": user, "groups": groups, "aud": "authenticated", "exp": time.time() + 7200}
        return jwt.encode(claims, self._secret)


@asynccontextmanager
async def running(folder: Path) -> AsyncIterator[Servers]:
    servers = Servers(folder)
    async with servers.postgres, servers.rabbitmq:
        yield servers
