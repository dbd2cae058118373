"""One of the three services as a process of its own."""

import sys
from collections.abc import Mapping
from pathlib import Path

import httpx2

from handrail_cli.services import SERVICES
from handrail_cli.stack.child import Child, Startable
from handrail_cli.stack.ports import HOST, free_port, is_listening

# -P keeps the current folder off the import path, as the installed `handrail` script does.
HANDRAIL = (sys.executable, "-P", "-m", "handrail_cli")


class Service(Startable):
    """Runs `handrail serve NAME` with exactly `environment`, logging into `folder`."""

    def __init__(
        self, name: str, folder: Path, environment: Mapping[str, str], port: int | None = None
    ) -> None:
        self.name = name
        self.port = port or free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.environment = dict(environment)
        folder.mkdir(parents=True, exist_ok=True)
        self.child = Child(name, folder)

    @property
    def ws_url(self) -> str:
        return SERVICES["gateway"].address(HOST, self.port)

    async def start(self, until: str = "/readyz") -> None:
        """Start the process, and wait until that route answers 200."""
        command = [*HANDRAIL, "serve", self.name, "--host", HOST, "--port", str(self.port)]
        self.child.launch(command, self.environment)
        # It is plain HTTP on loopback, so there are no certificates to load.
        async with httpx2.AsyncClient(base_url=self.url, trust_env=False, verify=False) as client:

            async def answers() -> bool:
                try:
                    return is_listening(self.port) and (await client.get(until)).is_success
                except httpx2.TransportError:
                    return False

            await self.child.until(answers)

    async def stop(self) -> int | None:
        return await self.child.stop()
