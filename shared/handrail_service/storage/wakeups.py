"""Waking waiters on any replica through LISTEN/NOTIFY, on one connection for them all."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from handrail.errors import Unavailable
from handrail_service.process.background import Alarm
from handrail_service.process.health import Health
from handrail_service.storage.connecting import connect, is_direct
from handrail_service.storage.database import outages_as_unavailable

PING_SECONDS = 5.0
_PROBE = "handrail_probe"
_PROBE_SECONDS = 2.0


async def check_hearing(listener: Any, url: str) -> None:
    """Raise `Unavailable` unless a notice that is sent at `url` reaches `listener`.

    A pooler in transaction mode accepts `LISTEN`, and then passes nothing on.
    """
    heard = Alarm()
    await listener.add_listener(_PROBE, lambda *_: heard.ring())
    speaker = await connect(url, command_timeout=PING_SECONDS)
    try:
        await speaker.execute(f"NOTIFY {_PROBE}")
    finally:
        speaker.terminate()
    if not await heard.wait(_PROBE_SECONDS):
        raise Unavailable(
            "PostgreSQL",
            "its notifications do not arrive, so waiting requests wake late; "
            "set HANDRAIL_DATABASE_DIRECT_URL to the server's own address",
        )


class Wakeups:
    """A change calls `pg_notify` as it is written; `listen` runs in the background.

    Watch first and read second, so that a change between the two is not missed.
    """

    def __init__(self, database_url: str, channel: str, health: Health) -> None:
        self.channel = channel
        self.held_requests = 0
        self._draining = health.draining
        self._url = database_url
        self._watchers: dict[str, set[Alarm]] = {}
        health.on_drain(self.wake_all)

    @property
    def is_draining(self) -> bool:
        """True once the service is stopping. Every alarm has then rung, and no wait may go on."""
        return self._draining.is_set()

    @contextmanager
    def holding_a_request(self) -> Iterator[None]:
        self.held_requests += 1
        try:
            yield
        finally:
            self.held_requests -= 1

    @contextmanager
    def watch(self, key: str) -> Iterator[Alarm]:
        """An alarm that rings when `key` may have changed."""
        alarm = Alarm()
        watchers = self._watchers.setdefault(key, set())
        watchers.add(alarm)
        try:
            yield alarm
        finally:
            watchers.remove(alarm)
            if not watchers:
                del self._watchers[key]

    def wake(self, key: str) -> None:
        for alarm in self._watchers.get(key, ()):
            alarm.ring()

    async def wake_all(self) -> None:
        for key in self._watchers:
            self.wake(key)

    async def listen(self) -> None:
        lost = Alarm()

        def on_notice(_connection: Any, _pid: int, _channel: str, key: str) -> None:
            self.wake(key)

        with outages_as_unavailable():
            connection = await connect(self._url, command_timeout=PING_SECONDS)
            try:
                connection.add_termination_listener(lambda _: lost.ring())
                await connection.add_listener(self.channel, on_notice)
                # Notices sent while nobody listened are gone, so everyone reads again.
                await self.wake_all()
                if not await is_direct(connection):
                    await check_hearing(connection, self._url)
                while True:
                    await lost.wait(PING_SECONDS)
                    await connection.execute("SELECT 1")
            finally:
                connection.terminate()
