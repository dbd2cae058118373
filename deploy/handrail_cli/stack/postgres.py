"""A private PostgreSQL."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import asyncpg

from handrail.errors import HandrailError
from handrail_cli.stack import builds
from handrail_cli.stack.child import Child, Startable
from handrail_cli.stack.ports import HOST, free_port


class Postgres(Startable):
    """Keeps its data in `folder`. `settings` are lines of postgresql.conf."""

    def __init__(
        self,
        folder: Path,
        password: str,
        port: int | None = None,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        self.folder = folder.absolute()
        self.port = port or free_port()
        self.url = f"postgresql://handrail:{password}@{HOST}:{self.port}/postgres"
        self.settings = dict(settings or {})
        # SIGINT is PostgreSQL's fast shutdown; SIGTERM would wait for every client to leave.
        self.child = Child("postgres", self.folder, signal.SIGINT)
        self._password = password

    @staticmethod
    async def stop_leftovers(folder: Path) -> None:
        await Child("initdb", folder).stop_leftover()
        await Child("postgres", folder, signal.SIGINT).stop_leftover()

    async def start(self) -> None:
        if self.child.running:
            return
        programs = await builds.fetch(builds.POSTGRESQL) / "bin"
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        await self.stop_leftovers(self.folder)
        data = self.folder / "data"
        if not data.exists():
            await self._create(programs, data)
        # No server of ours runs here now, but a dead one's id may be in use again.
        (data / "postmaster.pid").unlink(missing_ok=True)
        settings = {
            "listen_addresses": HOST,
            "port": str(self.port),
            "unix_socket_directories": "",
            **self.settings,
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        _launch(self.child, [programs / "postgres", *options], data)
        await self.child.until(self._accepts)

    async def stop(self) -> None:
        await self.child.stop()

    async def _create(self, programs: Path, data: Path) -> None:
        """Build the cluster aside, so that an interrupted first start leaves no half of one."""
        draft = data.with_name("data.new")
        initdb = Child("initdb", self.folder)
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        if account := _account():
            os.chown(draft, account.pw_uid, account.pw_gid)
        options = ["--username=handrail", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"]
        if self.settings.get("fsync") == "off":
            options.append("--no-sync")
        password, writer = os.pipe()
        os.write(writer, self._password.encode())
        os.close(writer)
        if account:
            os.fchown(password, account.pw_uid, account.pw_gid)
        try:
            command: list[str | Path] = [programs / "initdb", "--pwfile=/dev/stdin", *options]
            _launch(initdb, command, draft, stdin=password)
            if await initdb.wait(120) != 0:
                raise initdb.failure("could not create the database")
        finally:
            os.close(password)
            await initdb.stop()
        draft.rename(data)

    async def _accepts(self) -> bool:
        try:
            connection = await asyncpg.connect(self.url, timeout=5)
        except (OSError, asyncpg.CannotConnectNowError, asyncpg.PostgresConnectionError):
            return False
        except asyncpg.InvalidPasswordError:
            raise self.child.failure("refused the password that it was created with") from None
        await connection.close()
        return True


def _account() -> pwd.struct_passwd | None:
    """PostgreSQL refuses to run as root."""
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def _launch(
    child: Child, command: list[str | Path], data: Path, stdin: int = subprocess.DEVNULL
) -> None:
    options: dict[str, Any] = {"cwd": data, "stdin": stdin}
    location = str(data)
    if account := _account():
        options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        if sys.platform == "linux":
            # The child enters the folder as root and names it through /proc, so its parents
            # can stay closed to every other process of `nobody`.
            location = "/proc/self/cwd"
    try:
        child.launch(command, {"PATH": os.defpath, "LC_ALL": "C", "PGDATA": location}, **options)
    except PermissionError as error:
        raise HandrailError(
            f"Cannot run {command[0]}: {error.strerror}. Under root, PostgreSQL runs as `nobody`; "
            "set HANDRAIL_CACHE_DIR to a folder that every user may read."
        ) from error
