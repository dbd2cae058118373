"""One worker as the runner sees it: what it has been asked, and whether it still answers."""

import asyncio
import math
import select
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from handrail.tools import ToolContext
from handrail.tools.results import NotSent
from handrail_service.process.background import in_background
from handrail_tools.python_tools import messages
from handrail_tools.python_tools.memory import until_over
from handrail_tools.python_tools.messages import Check, Complete, Loaded, Progressed, Report, Run
from handrail_tools.python_tools.process import Process
from handrail_tools.toolbox.dispatch import Crashed

SECONDS_BETWEEN_LOOKS = 0.2
# For a tool to notice that it is cancelled, and for an idle worker's `atexit` functions.
SECONDS_TO_STOP = 2.0
MAX_UNANSWERED = 10_000
MAX_UNSENT_BYTES = 64 * 1024**2
# Each write wakes the worker. But if it waited for a long pass to end, we would work in turns.
ORDERS_AT_ONCE = 6


@dataclass(slots=True)
class _Asked:
    answer: asyncio.Future[Report]
    begin_by: float
    """If it has not begun by then, its caller is told so. A check counts as never begun."""
    overdue_at: float
    context: ToolContext | None
    """A check has none."""


class Worker(asyncio.Protocol):
    def __init__(self, process: Process, loaded: Loaded, max_memory: int) -> None:
        self.loaded = loaded
        self.definitions = {each.attributes["name"]: each for each in loaded.tools}
        self.fault: str | None = None
        """Why it should be replaced."""
        self._process = process
        self._max_memory = max_memory
        self._asked: dict[int, _Asked] = {}
        self._reader: messages.Reader[Report] = messages.Reader(Report)
        self._transport: asyncio.Transport | None = None
        self._unsent: list[bytes] = []
        self._hung_up = asyncio.Event()
        self._killed_because: str | None = None

    @property
    def is_listening(self) -> bool:
        return self._transport is not None and not self._hung_up.is_set()

    @property
    def is_busy(self) -> bool:
        """Whether a call is running that may yet end in time."""
        now = time.monotonic()
        calls = [each for each in self._asked.values() if each.context]
        return any(now < each.overdue_at and not each.answer.done() for each in calls)

    def ask(
        self,
        order: Check | Complete | Run,
        begin_by: float,
        seconds: float,
        context: ToolContext | None = None,
    ) -> asyncio.Future[Report]:
        """Its last report. This and the future raise `NotSent`, and the future also `Crashed`."""
        if not (self._transport and self.is_listening):
            raise NotSent("Its worker is being replaced")
        backlog = self._transport.get_write_buffer_size() + sum(map(len, self._unsent))
        if len(self._asked) >= MAX_UNANSWERED or backlog > MAX_UNSENT_BYTES:
            raise NotSent("Its worker has too much to answer")
        self._send(order)
        answer: asyncio.Future[Report] = asyncio.get_running_loop().create_future()
        overdue_at = time.monotonic() + seconds + SECONDS_TO_STOP
        self._asked[order.id] = _Asked(answer, begin_by, overdue_at, context)
        return answer

    def cancel(self, order_id: int) -> None:
        self._send(messages.Cancel(order_id))

    def hang_up(self, cause: str) -> None:
        """End it. One that has nothing left to do may exit by itself."""
        if self._hung_up.is_set():
            return
        self._killed_because = cause
        self._hung_up.set()
        if self._asked or not self._transport:
            self._process.kill()
        else:
            self._transport.close()

    async def connect(self) -> None:
        loop = asyncio.get_running_loop()
        await loop.create_unix_connection(lambda: self, sock=self._process.socket)

    async def watch(self, after_look: Callable[[], None]) -> None:
        """Returns once it and its children have gone, and each of its calls has an answer."""
        async with in_background(self._watch_memory):
            while not self._hung_up.is_set():
                try:
                    async with asyncio.timeout(SECONDS_BETWEEN_LOOKS):
                        await self._hung_up.wait()
                except TimeoutError:
                    self._look()
                    after_look()
        patience = 0 if self._asked else SECONDS_TO_STOP
        ending = await asyncio.to_thread(self._process.end, patience)
        while self._has_more_to_say():  # noqa: ASYNC110
            await asyncio.sleep(0)
        if self._transport:
            self._transport.abort()
        self.fault = self._killed_because or ending
        for asked in self._asked.values():
            is_begun = asked.begin_by == math.inf
            _fail(asked, (Crashed if is_begun else NotSent)(f"its worker {self.fault}"))
        self._asked.clear()
        after_look()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._hung_up.set()

    def data_received(self, data: bytes) -> None:
        try:
            for report in self._reader.read(data):
                if asked := self._asked.get(report.id):
                    self._hear(report, asked)
        except ValueError as error:
            self.hang_up(f"said what cannot be read ({error})")

    def _send(self, order: messages.Order) -> None:
        """The orders of one pass of the loop go together."""
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(messages.encode(order))
        if len(self._unsent) == ORDERS_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        orders, self._unsent = self._unsent, []
        if orders and self._transport and self.is_listening:
            self._transport.write(b"".join(orders))

    def _hear(self, report: Report, asked: _Asked) -> None:
        if isinstance(report, messages.Begun):
            asked.begin_by = math.inf
            if asked.context and not asked.answer.done():
                asked.context._on_waiting(False)
        elif not isinstance(report, Progressed):
            del self._asked[report.id]
            if not asked.answer.done():
                asked.answer.set_result(report)
        elif asked.context:
            asked.context.report_progress(report.message, done=report.done, total=report.total)

    async def _watch_memory(self) -> None:
        await until_over(self._max_memory, self._process.pid)
        self.hang_up(f"took over {self._max_memory // 1024**2} MiB of memory")

    def _look(self) -> None:
        now = time.monotonic()
        # Only after this moment, and with all that it has said heard, is silence a proof.
        is_silent = not self._has_more_to_say()
        for asked in self._asked.values():
            if now > asked.begin_by and is_silent:
                _fail(asked, NotSent("Its worker does not answer"))
            if now > asked.overdue_at:
                self.fault = "had a call that outlived its time limit"

    def _has_more_to_say(self) -> bool:
        if not self._transport or self._transport.is_closing():
            return False
        poller = select.poll()
        poller.register(self._transport.get_extra_info("socket").fileno(), select.POLLIN)
        return bool(poller.poll(0))


def _fail(asked: _Asked, error: Exception) -> None:
    if not asked.answer.done():
        asked.answer.set_exception(error)
