"""A worker's tool, as the runner offers it."""

import asyncio
import itertools
import math
import time
from dataclasses import dataclass
from typing import Any, Protocol

from handrail import tracing
from handrail.errors import ConfigurationError, Unavailable
from handrail.tools import ToolContext, ToolError
from handrail.tools.arguments import Arguments
from handrail.tools.results import NotSent, Output
from handrail_service.process.fairness import current_caller
from handrail_tools.python_tools import messages
from handrail_tools.python_tools.messages import Check, Checked, Complete, Definition, Report
from handrail_tools.python_tools.worker import Worker
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.checks import RemoteTool
from handrail_tools.toolbox.dispatch import Interrupted, time_limit
from handrail_tools.toolbox.edits import Edit

SECONDS_TO_ANSWER = 10.0
# A stop may come while a call waits for a blocked worker, so it must not wait long.
SECONDS_TO_BEGIN = 2.0
LEAST_SECONDS_TO_BEGIN = 0.5

_ids = itertools.count()


class Home(Protocol):
    entry: str
    worker: Worker

    async def listening(self, seconds: float) -> Worker: ...


@dataclass(frozen=True, slots=True)
class _CheckedArguments(Arguments):
    """Its `values` are as they were given, since only the worker can hold the typed ones."""

    check_id: int = -1
    was_kept: bool = False


class WorkerTool(RemoteTool):
    _needs_thread = _has_facts = False

    def __init__(self, definition: Definition, home: Home, settings: ToolsSettings) -> None:
        vars(self).update(definition.attributes)
        self.place = home.entry
        self._definition, self._home, self._settings = definition, home, settings

    def _check_definition(self) -> None:
        """Its worker checked it as it loaded."""

    def _check_reviewable(self, arguments: Arguments | None = None) -> None:
        if fault := self._definition.review_fault:
            raise ConfigurationError(fault)

    async def check(self, given: dict[str, Any], for_review: bool) -> Arguments:
        report = await self._ask(Check(next(_ids), self.name, given, current_caller(), for_review))
        match report:
            case Checked(data=data):
                kept = [given] * report.is_kept + [data | given] * report.is_kept_but_for_defaults
                return _CheckedArguments(
                    data,
                    given,
                    lambda: zip(kept, kept, strict=True),
                    report.id,
                    report.is_kept_but_for_defaults,
                )
            case messages.Refused(output=told):
                raise ToolError(told["message"], code=told["error"], details=told["details"])
        raise _exception_in(report)

    async def complete(self, edit: dict[str, Any]) -> Edit | str:
        match report := await self._ask(Complete(next(_ids), self.name, edit, current_caller())):
            case Checked(data=payload):
                return Edit(payload, _CheckedArguments(payload, payload, was_kept=True))
            case messages.Refused(output=told):
                return str(told["message"])
        return f"its validation failed: {_exception_in(report)}"

    async def look_up(
        self, arguments: Arguments, context: ToolContext, seconds: float
    ) -> tuple[Output, bool]:
        return await self._run(arguments, context, seconds, only_facts=True)

    async def _outcome_of(
        self, arguments: Arguments, context: ToolContext, expose: bool = False
    ) -> tuple[Output, bool]:
        return await self._run(arguments, context, time_limit(self, self._settings))

    async def _ask(self, order: Check | Complete, tries: int = 2) -> Report:
        """A check changes nothing, so if its worker ends under it, the next is asked."""
        try:
            worker = await self._home.listening(SECONDS_TO_ANSWER)
            self._refuse_if_changed(worker)
            answer_by = time.monotonic() + SECONDS_TO_ANSWER
            try:
                report = await worker.ask(order, answer_by, self._settings.tool_timeout)
            except NotSent:
                if worker.is_listening or tries == 1:
                    raise
                return await self._ask(order, tries - 1)
            if isinstance(report, messages.NotBegun):
                raise NotSent(report.cause)
        except NotSent as fault:
            raise Unavailable(f"The tool {self.name}", str(fault)) from None
        return report

    async def _run(
        self, arguments: Arguments, context: ToolContext, seconds: float, only_facts: bool = False
    ) -> tuple[Output, bool]:
        """Even if it is cancelled, this ends only once the tool has really stopped."""
        assert isinstance(arguments, _CheckedArguments)
        self._refuse_if_changed(worker := self._home.worker)
        # A call that began just before its time limit would be cut off, and end as `unknown`.
        patience = min(SECONDS_TO_BEGIN, max(seconds / 2, LEAST_SECONDS_TO_BEGIN))
        begin_by = None if self.read_only or only_facts else time.monotonic() + patience
        order = messages.Run(
            next(_ids),
            self.name,
            arguments.values,
            arguments.check_id,
            arguments.was_kept,
            _portable(context),
            only_facts,
            begin_by,
        )
        answer = worker.ask(order, begin_by or math.inf, seconds, context)
        context._on_waiting(begin_by is not None)
        try:
            report = await asyncio.shield(answer)
        except asyncio.CancelledError:
            worker.cancel(order.id)
            report = await answer
        if isinstance(report, messages.Ended):
            return report.output, report.success
        raise _exception_in(report)

    def _refuse_if_changed(self, worker: Worker) -> None:
        now = worker.definitions.get(self.name)
        if now is not self._definition and now != self._definition:
            raise NotSent("It has just been changed")


def _portable(context: ToolContext) -> messages.Context:
    return messages.Context(
        context.user_id,
        context.session.session_id,
        context.tool_call_id,
        context.idempotency_key,
        context.groups,
        context.agent,
        context.access_token,
        tracing.current(),
    )


def _exception_in(report: Report) -> Exception:
    if isinstance(report, messages.Raised):
        # Of the same name as the worker's, for the log.
        error: Exception = type(report.kind, (Exception,), {})(report.text)
        error.add_note(report.traceback)
        return error
    if isinstance(report, messages.NotBegun):
        return NotSent(report.cause)
    assert isinstance(report, messages.Interrupted)
    return Interrupted(report.cause)
