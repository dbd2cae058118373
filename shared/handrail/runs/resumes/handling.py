"""Calling a resume worker's handler, for one message of a run at a time."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from handrail import environment
from handrail.backoff import backoff
from handrail.errors import Stopped
from handrail.models import ResumeMessage
from handrail.runs.endings import WORKER_STOPPED, in_resume_handler, is_final
from handrail.runs.limits import Limits

log = logging.getLogger("handrail")

_LONGEST_RETRY_SECONDS = 10.0

T = TypeVar("T")


def seconds_until_retry(failures: int) -> float:
    return backoff(failures, 0.2, _LONGEST_RETRY_SECONDS)


class Handling:
    def __init__(self, handler: Callable[[ResumeMessage], object]) -> None:
        limits = Limits.of(environment.read())
        self.concurrency = limits.resume_concurrency
        self._drain_seconds = limits.resume_drain_seconds
        self._handler = handler
        # Not the loop's own: it has fewer, and looks up host names in them to renew a lease.
        self._threads = ThreadPoolExecutor(self.concurrency)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._run_locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task that outlives a lost connection, and that a stopping worker waits for."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def drain(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=self._drain_seconds)

    async def stop(self) -> None:
        threads, self._threads = self._threads, ThreadPoolExecutor(self.concurrency)
        # A loop waits for its executor as it ends, which lets sync handlers finish.
        asyncio.get_running_loop().run_in_executor(None, threads.shutdown)
        for task in self._tasks:
            task.cancel(WORKER_STOPPED)
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def handle(self, resume: ResumeMessage) -> bool:
        """False if the message must come back."""
        run_id = resume.graph_exec_id
        lock = self._run_locks.setdefault((resume.user_id, run_id), asyncio.Lock())
        in_resume_handler.set(True)
        try:
            async with lock:
                # A sync handler runs in the thread; an async one only makes its coroutine there.
                result = await asyncio.get_running_loop().run_in_executor(
                    self._threads, copy_context().run, self._handler, resume
                )
                if inspect.isawaitable(result):
                    await result
        except Stopped as stop:
            log.warning("Run %r waits for a stop to be lifted: %r", run_id, stop.reason)
            return False
        except Exception as error:
            if not is_final(error):
                log.exception("Resuming run %r failed, and will be tried again", run_id)
                return False
        return True
