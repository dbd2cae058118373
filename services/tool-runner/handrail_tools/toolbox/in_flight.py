"""The work that this process has in hand, and seeing it through at shutdown."""

import asyncio
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, TypeVar

import structlog

from handrail import tracing
from handrail.errors import ApiError, Unavailable
from handrail.tools import ToolContext
from handrail_service.process.health import Health
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.dispatch import Attempt, Dispatch
from handrail_tools.toolbox.ending import SHUTDOWN, Ending
from handrail_tools.toolbox.output_limit import within_limit

# The rest of the drain is for storing what became of the tools that had to be interrupted.
SHARE_OF_DRAIN_FOR_TOOLS = 0.8
SECONDS_TO_STORE_AT_EXIT = 2.0

T = TypeVar("T")

log = structlog.get_logger()


class InFlight:
    def __init__(self, settings: ToolsSettings, health: Health) -> None:
        self._settings = settings
        self._dispatches: set[Dispatch] = set()
        self._tasks: set[asyncio.Task[Any]] = set()
        for_tools = settings.drain_timeout * SHARE_OF_DRAIN_FOR_TOOLS
        to_store = settings.drain_timeout - for_tools
        health.on_drain(lambda: self._stop_tools_after(for_tools, to_store))

    def detach(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run `work` to its end even if its caller leaves. A drain waits for it."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def dispatch(self, attempt: Attempt, context: ToolContext) -> Dispatch:
        """Start a tool. A drain waits for it, and interrupts it if it takes too long."""
        dispatch = Dispatch(attempt, context, self._settings)
        self._dispatches.add(dispatch)
        dispatch.ended.add_done_callback(lambda _: self._dispatches.discard(dispatch))
        return dispatch

    async def run(self, attempt: Attempt, context: ToolContext) -> Ending:
        """Run a tool whose result nobody stores. One that only reads ends if its caller leaves."""
        with tracing.span(f"run {attempt.tool.name}"):
            dispatch = self.dispatch(attempt, context)
            try:
                ending = await asyncio.shield(dispatch.ended)
            finally:
                if attempt.tool.read_only and not dispatch.ended.done():
                    dispatch.interrupt("cancelled", "its caller left")
        session_id, limit = context.session.session_id, self._settings.max_tool_output_bytes
        output = within_limit(ending.output, session_id, limit)
        return ending if output is ending.output else replace(ending, output=output)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        yield
        await self._stop_tools_after(0, SECONDS_TO_STORE_AT_EXIT)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _stop_tools_after(self, patience: float, to_store: float) -> None:
        await self._until_idle(patience)
        for dispatch in list(self._dispatches):
            dispatch.interrupt("interrupted", SHUTDOWN)
        await self._until_idle(to_store)

    async def _until_idle(self, seconds: float) -> None:
        ends_at = time.monotonic() + seconds
        while (self._tasks or self._dispatches) and (left := ends_at - time.monotonic()) > 0:
            busy: list[asyncio.Future[Any]] = [each.ended for each in self._dispatches]
            await asyncio.wait([*self._tasks, *busy], timeout=left)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, ApiError | Unavailable):
            log.error("call_crashed", exc_info=error)
