"""The folder in which `handrail dev` keeps its data and secrets.

state.json   the format's version, generated secrets and the servers' ports
env          settings for other commands, while the stack runs
lock         held while the stack runs
postgres/  rabbitmq/  logs/
"""

import base64
import contextlib
import fcntl
import json
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import BaseModel, Field

from handrail.errors import HandrailError
from handrail_cli.stack.ports import free_port, is_free

FORMAT = 1


def new_secrets() -> dict[str, str]:
    return {
        "HANDRAIL_JWT_SECRET": secrets.token_hex(32),
        "HANDRAIL_SERVICE_KEY": secrets.token_hex(32),
        "HANDRAIL_SESSION_SECRET": secrets.token_hex(32),
        "HANDRAIL_AUDIT_KEY": base64.b64encode(secrets.token_bytes(32)).decode(),
        "HANDRAIL_CONNECTIONS_KEY": base64.b64encode(secrets.token_bytes(32)).decode(),
    }


class State(BaseModel):
    format: int
    server_password: str
    secrets: dict[str, str]
    ports: dict[str, int] = Field(default_factory=dict)


class DevFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.logs = path / "logs"
        self.env_file = path / "env"
        self._state_file = path / "state.json"
        self.state = self._read_state()
        self._save()
        self.logs.mkdir(mode=0o700, exist_ok=True)
        self.remove_env()

    def port(self, name: str) -> int:
        """The same port as last time if it is free, so that saved addresses go on working."""
        if name not in self.state.ports or not is_free(self.state.ports[name]):
            self.state.ports[name] = free_port()
            self._save()
        return self.state.ports[name]

    def write_env(self, settings: Mapping[str, str]) -> None:
        lines = (f"{name}={_quoted(value)}\n" for name, value in sorted(settings.items()))
        _write_private(self.env_file, "".join(lines))

    def remove_env(self) -> None:
        self.env_file.unlink(missing_ok=True)

    def _save(self) -> None:
        _write_private(self._state_file, self.state.model_dump_json(indent=2))

    def _read_state(self) -> State:
        if not self._state_file.exists():
            # Starting would replace or delete these, and they are not ours.
            if found := [n for n in ("env", "postgres", "rabbitmq") if (self.path / n).exists()]:
                raise HandrailError(
                    f"{self.path} holds {', '.join(found)} but no state.json, so `handrail dev` "
                    "did not make it. Choose another folder with --dir."
                )
            return State(
                format=FORMAT, server_password=secrets.token_hex(24), secrets=new_secrets()
            )
        try:
            stored = json.loads(self._state_file.read_bytes())
            if stored["format"] != FORMAT:
                raise HandrailError(
                    f"{self.path} has format {stored['format']}, and this release of Handrail "
                    f"reads format {FORMAT}. Use the release that made it, or another --dir."
                )
            state = State.model_validate(stored)
            # An older folder may lack a secret, or hold one that no service reads any more.
            state.secrets = {k: state.secrets.get(k, v) for k, v in new_secrets().items()}
            return state
        except (ValueError, KeyError, TypeError):
            raise HandrailError(
                f"{self._state_file} is damaged. Restore it, or choose another folder with --dir."
            ) from None


@contextlib.contextmanager
def claim(path: Path) -> Iterator[DevFolder]:
    """Hold the folder for this process alone. The kernel frees it however the process ends."""
    path = path.absolute()
    with contextlib.ExitStack() as stack:
        try:
            if not path.exists():
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
                (path / ".gitignore").write_text("*\n")
            lock = stack.enter_context((path / "lock").open("a+"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            lock.truncate(0)
            print(os.getpid(), file=lock, flush=True)
            folder = DevFolder(path)
        except BlockingIOError:
            raise HandrailError(
                f"`handrail dev` is already running on {path}, as process "
                f"{(path / 'lock').read_text().strip()}. Stop it first, or start a second stack "
                "with --dir OTHER --free-ports."
            ) from None
        except OSError as error:
            raise HandrailError(f"Cannot use {path}: {error}. Choose another --dir.") from error
        yield folder


def _quoted(value: str) -> str:
    """`value` as both python-dotenv and a shell read it. They differ on what `shlex` writes."""
    if re.fullmatch(r"[\w@%+=:,./?*\[\]-]*", value):
        return value
    if not re.search(r"'|\\\\|\\$", value):
        return f"'{value}'"
    return '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'


def _write_private(path: Path, text: str) -> None:
    """Readers see the old file or the whole new one, and only its owner may read it."""
    draft = path.with_name(f"{path.name}.new")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
