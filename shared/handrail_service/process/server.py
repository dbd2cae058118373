"""Running a service as a process."""

import asyncio
import gc
import signal
import socket
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import structlog
import uvicorn
from starlette.applications import Starlette

from handrail_service.configuration.settings import ServiceSettings
from handrail_service.process.logs import configure_logging
from handrail_service.process.protocol import OnePacketProtocol
from handrail_service.process.traces import export_traces

# Draining has ended waits and running work by now, so what remains is brief.
SECONDS_TO_FINISH_REQUESTS = 4

S = TypeVar("S", bound=ServiceSettings)

log = structlog.get_logger()


class Server(uvicorn.Server):
    """uvicorn, which lets the application drain before connections are closed."""

    def __init__(
        self, app: Starlette, host: str, port: int, drain_timeout: float = 25, **options: Any
    ) -> None:
        defaults: dict[str, Any] = {
            "http": OnePacketProtocol,
            "log_config": None,
            "access_log": False,
            "server_header": False,
            "lifespan": "on",
            "timeout_graceful_shutdown": SECONDS_TO_FINISH_REQUESTS,
            # Longer than clients and proxies keep a connection idle, so they close it first.
            "timeout_keep_alive": 75,
        }
        super().__init__(uvicorn.Config(app, host, port, **(defaults | options)))
        self._health = getattr(app.state, "health", None)
        self._drain_timeout = drain_timeout

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            if self._health:
                await asyncio.wait_for(self._health.drain(), self._drain_timeout)
        except TimeoutError:
            log.warning("drain_timed_out", seconds=self._drain_timeout)
        finally:
            await super().shutdown(sockets)


class _Process(Server):
    """A server with a process to itself, in which SIGHUP asks for a reload."""

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if sys.platform != "win32":
            if self._health:
                loop = asyncio.get_running_loop()
                loop.add_signal_handler(signal.SIGHUP, self._health.reload_asked.set)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
        await super().startup(sockets)


def run_service(
    name: str,
    create_app: Callable[[S], Starlette],
    settings: S,
    host: str,
    port: int,
    collect_every: int = 10_000,
    **options: Any,
) -> None:
    """Serve until SIGINT or SIGTERM. Requests leave few cycles, so garbage is seldom collected."""
    configure_logging(name, settings.log_level)
    export_traces(name)
    app = create_app(settings)
    # Spare each garbage collection a walk through what stays to the end.
    gc.freeze()
    gc.set_threshold(collect_every)
    # The loop must soon get the interpreter back from a thread that does costly work.
    sys.setswitchinterval(0.0002)
    # uvicorn raises the signal again once it has stopped; an orderly stop should exit with 0.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: None)
    server = _Process(
        app, host, port, settings.drain_timeout, root_path=settings.root_path, **options
    )
    server.run()
    if not server.started:
        raise SystemExit(3)
