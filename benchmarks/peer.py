"""Another product's server, as a process on loopback."""

import os
from collections.abc import Mapping
from pathlib import Path

from handrail_cli.stack.child import Child, Startable
from handrail_cli.stack.ports import free_port, is_listening

PORT = "{port}"


class Peer(Startable):
    def __init__(
        self, name: str, folder: Path, *command: str | Path, variables: Mapping[str, str] = {}
    ) -> None:
        """`PORT` in the command stands for the one to listen on."""
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.child = Child(name, folder)
        self._command = [str(self.port) if word == PORT else word for word in command]
        self._variables = os.environ | {"FASTMCP_CHECK_FOR_UPDATES": "off", **variables}

    async def start(self) -> None:
        async def listens() -> bool:
            return is_listening(self.port)

        self.child.launch(self._command, self._variables, cwd=self.child.log_file.parent)
        await self.child.until(listens)

    async def stop(self) -> int | None:
        return await self.child.stop()
