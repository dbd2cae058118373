"""Socket Mode. Each replica keeps a connection, and Slack gives each envelope to one of them."""

import asyncio
import json
import time
from contextlib import suppress
from typing import Any

import structlog
from prometheus_client import Gauge
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from handrail import proxies
from handrail.backoff import backoff
from handrail.errors import Unavailable
from handrail.loopback import is_loopback
from handrail_review.deliveries.jobs.transports import Throttled, Undelivered, cause_of
from handrail_review.slack.jobs.bot import Bot, Payload
from handrail_service.process.health import Health

# Slack allows 3 s. Work that ends sooner is acknowledged after it, so a crash shows as a failure.
SECONDS_TO_ACKNOWLEDGE = 2.0
# Slack warns before it closes a connection, and meanwhile may still use it.
SECONDS_TO_DRAIN = 15.0
# Between attempts to connect, unless Slack asks for more. Short, as presses are lost meanwhile.
LONGEST_PAUSE = 10.0
MOST_AT_ONCE = 50

log = structlog.get_logger()


def count_connections(health: Health) -> Gauge:
    """It has a label so that it has no value, and raises no alert, where Slack is not set up."""
    about = "Open connections to Slack"
    return Gauge("handrail_slack_connections", about, ["mode"], registry=health.registry)


class Socket:
    def __init__(self, bot: Bot, connections: Gauge) -> None:
        self._bot = bot
        self._room = asyncio.Semaphore(MOST_AT_ONCE)
        self._open = connections

    async def run(self) -> None:
        failures = 0
        async with asyncio.TaskGroup() as tasks:
            while True:
                began, needs_another, asked_for = time.monotonic(), asyncio.Event(), 0.0
                try:
                    tasks.create_task(self._listen(await self._connect(), needs_another, tasks))
                    await needs_another.wait()
                except Undelivered as error:
                    log.warning("slack_not_connected", cause=str(error))
                    asked_for = (error.seconds or 0) if isinstance(error, Throttled) else 0
                failures = failures + 1 if time.monotonic() - began < LONGEST_PAUSE else 0
                await asyncio.sleep(max(asked_for, backoff(failures, longest=LONGEST_PAUSE)))

    async def _connect(self) -> ClientConnection:
        url = await self._bot.api.socket_url()
        options: dict[str, Any] = {"proxy": None if is_loopback(url) else True}
        if url.startswith("wss:"):
            options["ssl"] = proxies.tls_context()
        try:
            # Slack leaves the TCP connection open after a close, so that is not waited for.
            return await connect(url, close_timeout=1, **options)
        except (OSError, WebSocketException) as error:
            raise Undelivered(f"Slack's socket did not open: {cause_of(error)}") from None

    async def _listen(
        self, socket: ClientConnection, needs_another: asyncio.Event, tasks: asyncio.TaskGroup
    ) -> None:
        try:
            with self._open.track_inprogress(), suppress(ConnectionClosed, TimeoutError):
                async with socket, asyncio.timeout(None) as patience:
                    async for frame in socket:
                        match _parsed(frame):
                            case {"type": "hello", "connection_info": {"app_id": str(app_id)}}:
                                self._bot.links.app_id = app_id
                            case {"type": "disconnect"} if not needs_another.is_set():
                                needs_another.set()
                                now = asyncio.get_running_loop().time()
                                patience.reschedule(now + SECONDS_TO_DRAIN)
                            case {"envelope_id": str(id), "payload": dict(payload)}:
                                await self._room.acquire()
                                tasks.create_task(self._take(_Envelope(socket, id), payload))
        finally:
            needs_another.set()

    async def _take(self, envelope: "_Envelope", payload: Payload) -> None:
        in_time = asyncio.create_task(envelope.acknowledge_after(SECONDS_TO_ACKNOWLEDGE))
        try:
            await self._bot.answer(payload, envelope.acknowledge)
            await envelope.acknowledge(None)
        except Unavailable as error:
            # It is not acknowledged, so Slack sends it again.
            log.warning("slack_envelope_left", cause=str(error))
        except Exception as error:
            # Its text may quote what someone wrote.
            log.error("slack_envelope_failed", cause=type(error).__name__)
        finally:
            in_time.cancel()
            self._room.release()


class _Envelope:
    def __init__(self, socket: ClientConnection, id: str) -> None:
        self._socket = socket
        self._id = id
        self._is_acknowledged = False

    async def acknowledge(self, payload: Payload | None) -> bool:
        if not self._is_acknowledged:
            self._is_acknowledged = True
            answer = {"envelope_id": self._id, **({"payload": payload} if payload else {})}
            with suppress(ConnectionClosed):
                await self._socket.send(json.dumps(answer))
                return True
        return False

    async def acknowledge_after(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        await self.acknowledge(None)


def _parsed(frame: str | bytes) -> Any:
    try:
        return json.loads(frame)
    except ValueError:
        return None
