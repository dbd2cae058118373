"""One dispatch of a tool, which ends exactly once however the tool behaves."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import structlog

from handrail.models import Progress
from handrail.tools import BaseTool, ToolContext, results
from handrail.tools.arguments import Arguments
from handrail.tools.results import NotSent, Output
from handrail_service.process.concealment import concealed, concealing
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.ending import SHUTDOWN, Ending
from handrail_tools.toolbox.slots import Slot

ProgressListener = Callable[[Progress], None]

log = structlog.get_logger()


def time_limit(tool: BaseTool, settings: ToolsSettings) -> float:
    default = settings.long_running_tool_timeout if tool.is_long_running else settings.tool_timeout
    return tool.timeout or default


class Crashed(Exception):
    """A tool's worker ended before the tool did."""


class Interrupted(Exception):
    """A tool exited or was cancelled, and its worker goes on."""


class Attempt(NamedTuple):
    """A validated call, with a slot to run in."""

    tool: BaseTool
    arguments: Arguments
    slot: Slot
    on_progress: ProgressListener | None = None


class Dispatch:
    """Starts on creation, and gives back its slot only when the tool has really stopped."""

    def __init__(self, attempt: Attempt, context: ToolContext, settings: ToolsSettings) -> None:
        self._tool = attempt.tool
        self._expose_errors = settings.expose_tool_errors
        self._on_progress = attempt.on_progress
        self._loop = asyncio.get_running_loop()
        self._context = replace(context, _on_progress=self._report, _on_waiting=self._note_waiting)
        self._progress_is_on_its_way = False
        self._interruption: Ending | None = None
        self.is_waiting = False
        """Whether it is on its way to the tool, and may yet turn out not to have been sent."""
        self.progress: Progress | None = None
        self.ended: asyncio.Future[Ending] = self._loop.create_future()
        self._task = asyncio.create_task(self._dispatch(attempt.arguments))
        self._task.add_done_callback(lambda _: attempt.slot.release())
        seconds = time_limit(attempt.tool, settings)
        cause = f"it did not finish within its time limit of {seconds:g} s"
        self._timer = self._loop.call_later(seconds, self.interrupt, "timeout", cause)

    def interrupt(self, code: str, cause: str) -> None:
        """End the call, as soon as it is known whether it began.

        An async tool is cancelled; a thread can only be told.
        """
        if self.ended.done() or self._interruption:
            return
        self._interruption = Ending(self._cut_short(code, cause), by_shutdown=cause == SHUTDOWN)
        self._context._abandoned.set()
        self._task.cancel()
        self._note_waiting(self.is_waiting)

    def _note_waiting(self, is_waiting: bool) -> None:
        self.is_waiting = is_waiting
        if self._interruption and not is_waiting:
            self._end(self._interruption)

    async def _dispatch(self, arguments: Arguments) -> None:
        with concealing(self._context.access_token):
            if ending := await self._ending_of(arguments):
                self._end(ending)

    async def _ending_of(self, arguments: Arguments) -> Ending | None:
        """None if the call had ended already."""
        name = self._tool.name
        try:
            output, success = await self._tool._outcome_of(
                arguments, self._context, self._expose_errors
            )
        except NotSent as fault:
            return Ending(concealed(results.unavailable(name, fault)), was_sent=False)
        except Crashed as crash:
            return Ending(self._cut_short("interrupted", str(crash)), crash=str(crash))
        except Interrupted as cause:
            return Ending(self._cut_short("interrupted", str(cause)))
        except BaseException as error:
            # Unless we cancelled it, this is a fault, which must not leave the call running.
            if self.ended.done():
                return None
            incident = results.log_incident(name, error)
            words = f"it was interrupted by {type(error).__name__} (incident {incident})"
            return Ending(self._cut_short("interrupted", words))
        if self.ended.done():
            self._log_late(success)
        return Ending(concealed(output), success)

    def _end(self, ending: Ending) -> None:
        if not self.ended.done():
            self._timer.cancel()
            self.ended.set_result(ending)

    def _cut_short(self, code: str, cause: str) -> Output:
        if self._tool.read_only:
            return results.error(code, f"{self._tool.name} was stopped: {cause}")
        return results.outcome_unknown(self._tool.name, cause)

    def _report(self, progress: Progress) -> None:
        self.progress = progress.model_copy(update={"message": concealed(progress.message)})
        # A tool may report in a tight loop, and only its latest word matters.
        if self._on_progress and not self._progress_is_on_its_way:
            self._progress_is_on_its_way = True
            self._loop.call_soon(self._pass_progress_on)

    def _pass_progress_on(self) -> None:
        self._progress_is_on_its_way = False
        if self._on_progress and self.progress and not self.ended.done():
            self._on_progress(self.progress)

    def _log_late(self, succeeded: bool) -> None:
        """Evidence for whoever settles the call."""
        key = self._context.idempotency_key
        log.warning("tool_ended_late", tool=self._tool.name, operation_id=key, succeeded=succeeded)
