"""One run of a tool, or of the function for its facts."""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from handrail import jsontext
from handrail.errors import InvalidData
from handrail.models.tools import ChatSession, Progress
from handrail.tools import BaseTool, ToolContext, ToolError, results
from handrail.tools.arguments import Arguments
from handrail.tools.facts import as_facts
from handrail.tools.results import NotSent, Output
from handrail_service.process.concealment import concealed, concealing
from handrail_tools.python_tools.inside.link import Link
from handrail_tools.python_tools.inside.threads import count_threads, threads_ended
from handrail_tools.python_tools.messages import Ended, Load, Progressed, Run
from handrail_tools.toolbox.output_limit import within_limit

SECONDS_BETWEEN_PROGRESS = 0.01


class Call:
    def __init__(self, order: Run, link: Link, load: Load) -> None:
        self._order, self._link, self._load = order, link, load
        self._loop = asyncio.get_running_loop()
        self._cancellable: asyncio.Task[Any] | None = None
        self._unsaid: Progress | None = None
        self._quiet_until = 0.0
        self._one_reporter = threading.RLock()
        given = order.context
        self._context = ToolContext(
            given.user_id,
            ChatSession(session_id=given.session_id, user_id=given.user_id),
            given.tool_call_id,
            given.idempotency_key,
            given.groups,
            agent=given.agent,
            access_token=given.access_token,
            _on_progress=self._report,
            _in_thread=self._in_thread,
        )

    @property
    def is_abandoned(self) -> bool:
        return self._context.cancelled

    def abandon(self) -> None:
        """An async tool is cancelled; a thread can only be told."""
        self._context._abandoned.set()
        if self._cancellable:
            self._cancellable.cancel()

    async def run(self, tool: BaseTool, arguments: Arguments) -> Ended:
        """Ends only once the tool has really stopped."""
        if self.is_abandoned:
            raise asyncio.CancelledError
        order, load, context = self._order, self._load, self._context
        self._cancellable = asyncio.current_task()
        count_threads()
        with concealing(context.access_token), _under(order.context.trace):
            try:
                if order.only_facts:
                    output, success = await self._look_up(tool, arguments)
                else:
                    output, success = await tool._outcome_of(arguments, context, load.expose_errors)
                    output = self._fit(output)
            finally:
                if self.is_abandoned:  # Its slot stays taken until its threads have ended.
                    await threads_ended()
        self._say_progress()
        return Ended(order.id, output, success)

    async def _look_up(self, tool: BaseTool, arguments: Arguments) -> tuple[Output, bool]:
        load = self._load
        try:
            found = await tool._find_facts(arguments, self._context)
            facts = as_facts(found, load.max_json_depth - 1)
            if (size := len(jsontext.dumps(facts))) > (limit := load.max_facts_bytes):
                raise InvalidData(f"Its facts are {size} bytes, and may be at most {limit}")
        except NotSent:
            raise
        except Exception as error:
            output = self._fit(results.raised(tool.name, error, load.expose_errors))
            return output | {"is_refused": isinstance(error, ToolError)}, False
        return {"type": "result", "message": "", "facts": concealed(facts)}, True

    def _fit(self, output: Output) -> Output:
        # Concealed first, since a token that the limit has cut short would not be recognised.
        session_id = self._order.context.session_id
        return within_limit(concealed(output), session_id, self._load.max_output_bytes)

    async def _in_thread(self, call: Callable[[], Any]) -> Any:
        finished: asyncio.Future[tuple[Any, BaseException | None]] = self._loop.create_future()

        def work() -> None:
            try:
                outcome: tuple[Any, BaseException | None] = call(), None
            except BaseException as error:
                outcome = None, error
            self._loop.call_soon_threadsafe(finished.set_result, outcome)

        # A daemon, unlike a pool's thread, cannot keep a stopping process alive.
        thread = threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True)
        try:
            thread.start()
        except RuntimeError:
            raise NotSent("No thread could be started for it") from None
        task, self._cancellable = self._cancellable, None
        value, error = await finished
        self._cancellable = task
        if error is not None:
            raise error
        if self.is_abandoned and inspect.iscoroutine(value):
            value.close()
            raise asyncio.CancelledError
        return value

    def _report(self, progress: Progress) -> None:
        """A tool may report in a tight loop, and only its latest word matters."""
        with self._one_reporter:
            waiting, self._unsaid = self._unsaid, progress
            if time.monotonic() >= self._quiet_until:
                self._say_progress()
            elif not waiting:
                self._loop.call_soon_threadsafe(
                    lambda: self._loop.call_later(SECONDS_BETWEEN_PROGRESS, self._say_progress)
                )

    def _say_progress(self) -> None:
        with self._one_reporter:
            if latest := self._unsaid:
                self._unsaid, self._quiet_until = None, time.monotonic() + SECONDS_BETWEEN_PROGRESS
                self._link.say(
                    Progressed(self._order.id, latest.message, latest.done, latest.total)
                )


@contextmanager
def _under(trace: str | None) -> Iterator[None]:
    """Make the runner's span the parent of the tool's own."""
    if trace is None:
        yield
        return
    from opentelemetry import context, propagate

    before = context.attach(propagate.extract({"traceparent": trace}))
    try:
        yield
    finally:
        context.detach(before)
