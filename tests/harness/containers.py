"""The test servers in Docker, for HANDRAIL_TEST_INFRA=containers."""

import asyncio
import secrets

import asyncpg
import httpx2
from testcontainers.core.container import DockerContainer

from handrail_cli.stack.ports import HOST, free_port
from tests.harness import eventually
from tests.harness.infra import POSTGRES_SETTINGS, Management


class _Server:
    """Its ports are fixed, since Docker would choose new ones at each restart."""

    def __init__(self, image):
        self._container = DockerContainer(image)
        self._password = secrets.token_hex(16)

    def _publish(self, scheme, inner_port):
        port = free_port()
        # `with_bind_ports` cannot name an address, and would publish on all of them.
        self._container.ports[str(inner_port)] = (HOST, port)
        return f"{scheme}://handrail:{self._password}@{HOST}:{port}", port

    async def __aenter__(self):
        await asyncio.to_thread(self._container.start)
        await eventually(self._ready, timeout=150)
        return self

    async def __aexit__(self, *_):
        await asyncio.to_thread(self._container.stop)

    async def start(self):
        await asyncio.to_thread(self._container.get_wrapped_container().start)
        await eventually(self._ready, timeout=150)

    async def stop(self):
        await asyncio.to_thread(self._container.get_wrapped_container().stop)

    async def kill(self):
        await asyncio.to_thread(self._container.get_wrapped_container().kill)


class PostgresContainer(_Server):
    def __init__(self):
        super().__init__("postgres:17")
        self.url = self._publish("postgresql", 5432)[0] + "/postgres"
        self._container.with_envs(POSTGRES_USER="handrail", POSTGRES_PASSWORD=self._password)
        self._container.with_command([f"--{k}={v}" for k, v in POSTGRES_SETTINGS.items()])

    async def _ready(self):
        try:
            await (await asyncpg.connect(self.url)).close()
        except (OSError, asyncpg.PostgresError):
            return False
        return True


class RabbitMQContainer(_Server, Management):
    def __init__(self):
        super().__init__("rabbitmq:4.2-management")
        self.url = self._publish("amqp", 5672)[0] + "/"
        self.management_url = self._publish("http", 15672)[0]
        stream_url, stream_port = self._publish("rabbitmq-stream", 5552)
        self.stream_url = stream_url + "/"
        self._container.with_envs(
            RABBITMQ_DEFAULT_USER="handrail",
            RABBITMQ_DEFAULT_PASS=self._password,
            RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=(
                f'-rabbitmq_stream advertised_host "{HOST}" advertised_port {stream_port}'
            ),
        )
        enable = "rabbitmq-plugins enable --offline rabbitmq_stream"
        self._container.with_kwargs(user="rabbitmq")
        self._container.with_command(["sh", "-c", f"{enable} && exec rabbitmq-server"])

    async def _ready(self):
        try:
            return self.api("GET", "/health/checks/port-listener/5552")
        except httpx2.HTTPError:
            return False
