"""A private RabbitMQ node, with the stream plugin."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from handrail_cli.stack import builds
from handrail_cli.stack.child import Child, Startable
from handrail_cli.stack.ports import HOST, free_port, is_listening

_ERLANG_FLAGS = (
    # Idle schedulers sleep, where by default they spin.
    "+sbwt none +sbwtdcpu none +sbwtdio none "
    "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
)


class RabbitMQ(Startable):
    """Keeps its data in `folder`. `settings` are lines of rabbitmq.conf.

    Erlang's port mapper would outlive the broker, so we run one ourselves. The nodes of a
    cluster have different names and share the `epmd_port` of the one that starts first.
    """

    def __init__(
        self,
        folder: Path,
        password: str,
        port: int | None = None,
        stream_port: int | None = None,
        *,
        settings: Mapping[str, str] | None = None,
        plugins: Sequence[str] = (),
        name: str = "handrail",
        epmd_port: int | None = None,
    ) -> None:
        self.folder = folder.absolute()
        self.port = port or free_port()
        self.stream_port = stream_port or free_port()
        self.epmd_port = epmd_port or free_port()
        self.node = f"{name}@localhost"
        self.url = f"amqp://handrail:{password}@{HOST}:{self.port}/"
        self.stream_url = f"rabbitmq-stream://handrail:{password}@{HOST}:{self.stream_port}/"
        self.settings = {
            "listeners.tcp.1": f"{HOST}:{self.port}",
            "stream.listeners.tcp.1": f"{HOST}:{self.stream_port}",
            "stream.advertised_host": HOST,
            "default_user": "handrail",
            "default_pass": password,
            # By default RabbitMQ drops a message after 20 redeliveries.
            "default_policies.operator.resume.queue_pattern": r"^handrail\.resume\.",
            "default_policies.operator.resume.delivery_limit": "1000000000",
            **(settings or {}),
        }
        self.child = Child("rabbitmq", self.folder)
        self._epmd = Child("epmd", self.folder)
        self._password = password
        self._plugins = ["rabbitmq_stream", *plugins]

    @staticmethod
    async def stop_leftovers(folder: Path) -> None:
        await Child("rabbitmq", folder).stop_leftover()
        await Child("epmd", folder).stop_leftover()

    async def start(self) -> None:
        if self.child.running:
            return
        prefix = await builds.fetch(builds.RABBITMQ)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._write_files()
        _link_plugins(self._plugins, prefix / "lib/rabbitmq/plugins", self.folder / "plugins")
        environment = self._environment(prefix)
        if not is_listening(self.epmd_port):
            self._epmd.launch([prefix / "bin/epmd"], environment)
            await self._epmd.until(lambda: _listening(self.epmd_port))
        server = prefix / "lib/rabbitmq/sbin/rabbitmq-server"
        self.child.launch([server], environment, cwd=self.folder)
        await self.child.until(lambda: _listening(self.port, self.stream_port))

    async def stop(self) -> None:
        await self.child.stop()
        await self._epmd.stop()

    def _write_files(self) -> None:
        lines = "".join(f"{name} = {value}\n" for name, value in self.settings.items())
        (self.folder / "rabbitmq.conf").write_text(lines)
        (self.folder / "enabled_plugins").write_text(f"[{','.join(self._plugins)}].\n")
        cookie = self.folder / ".erlang.cookie"
        cookie.touch(mode=0o600)
        cookie.write_text(self._password)

    def _environment(self, prefix: Path) -> dict[str, str]:
        """Every path is named, so that a RabbitMQ installed on this machine is never read."""
        return {
            "PATH": f"{prefix / 'bin'}{os.pathsep}{os.defpath}",
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(self.epmd_port),
            "RABBITMQ_NODENAME": self.node,
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONF_ENV_FILE": str(self.folder / "rabbitmq-env.conf"),
            "RABBITMQ_CONFIG_FILE": str(self.folder / "rabbitmq.conf"),
            "RABBITMQ_CONFIG_FILES": str(self.folder / "conf.d"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(self.folder / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.folder / "enabled_plugins"),
            "RABBITMQ_PLUGINS_DIR": str(self.folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.folder / "data"),
            "RABBITMQ_LOG_BASE": str(self.folder),
            "RABBITMQ_LOGS": "-",
            # With this, the start script becomes the Erlang VM, so our signals reach it.
            "RUNNING_UNDER_SYSTEMD": "true",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": _ERLANG_FLAGS,
        }


def _link_plugins(names: Sequence[str], shipped: Path, offered: Path) -> None:
    """RabbitMQ loads the code of every plugin on offer, enabled or not, which doubles its start."""
    shutil.rmtree(offered, ignore_errors=True)
    offered.mkdir()
    folders = {folder.name.rpartition("-")[0]: folder for folder in shipped.iterdir()}
    wanted = list(names)
    while wanted:
        if folder := folders.pop(name := wanted.pop(), None):
            (offered / folder.name).symlink_to(folder)
            manifest = (folder / f"ebin/{name}.app").read_text(encoding="utf-8")
            for needs in re.findall(r"\{applications,\s*\[(.*?)\]", manifest, re.DOTALL):
                wanted += re.findall(r"\w+", needs)


async def _listening(*ports: int) -> bool:
    return all(map(is_listening, ports))
