"""Work that runs for as long as a service does."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import structlog

from handrail.backoff import backoff
from handrail.errors import Unavailable

SECONDS_TO_STOP = 3.0

Job = Callable[[], Awaitable[object]]

log = structlog.get_logger()


@asynccontextmanager
async def in_background(*jobs: Job) -> AsyncIterator[None]:
    """Run each job, again after any failure or return, and cancel them all on leaving."""
    leaving = asyncio.Event()
    tasks = [asyncio.create_task(_keep_running(job, leaving)) for job in jobs]
    try:
        yield
    finally:
        leaving.set()
        await cancel_all(*tasks)


async def cancel_all(*tasks: asyncio.Task[Any]) -> None:
    """Cancel tasks, wait for them, and ignore what they raise."""
    ended = asyncio.gather(*tasks, return_exceptions=True)
    # A library may swallow a cancellation that meets a result, so it is repeated.
    while [task for task in tasks if task.cancel()]:
        await asyncio.wait([ended], timeout=SECONDS_TO_STOP)


async def _keep_running(job: Job, leaving: asyncio.Event) -> None:
    name = getattr(getattr(job, "func", job), "__qualname__", "job")
    failures = 0
    while True:
        started = time.monotonic()
        try:
            await job()
        except Unavailable as error:
            log.warning("dependency_unavailable", job=name, cause=str(error))
        except (Exception, asyncio.CancelledError):
            # A library may cancel its own futures when a connection drops; that is not our stop.
            if not leaving.is_set():
                log.exception("job_crashed", job=name)
        if leaving.is_set():
            return
        failures = failures + 1 if time.monotonic() - started < 10 else 1
        await asyncio.sleep(backoff(failures))


class Alarm:
    """Lets a loop rest until there is work. A ring while it works is not lost."""

    def __init__(self) -> None:
        self._rung = asyncio.Event()

    def ring(self) -> None:
        self._rung.set()

    async def wait(self, timeout: float) -> bool:
        """Wait for a ring, or `timeout` seconds. True if it rang."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._rung.wait()
        rang = self._rung.is_set()
        self._rung.clear()
        return rang
