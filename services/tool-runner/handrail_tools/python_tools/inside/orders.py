"""Doing what the runner asks. Every order but `Cancel` gets one last report."""

import asyncio
import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeVar

from handrail import jsontext
from handrail.errors import ApiError, describe, encodable
from handrail.tools import BaseTool, ToolError, results
from handrail.tools.arguments import Arguments
from handrail.tools.results import NotSent
from handrail_service.process.fairness import LIGHT_BYTES, off_the_loop, on_behalf_of
from handrail_tools.python_tools import messages
from handrail_tools.python_tools.inside.call import Call
from handrail_tools.python_tools.inside.link import Link
from handrail_tools.python_tools.messages import Cancel, Check, Complete, Load, Order, Report, Run
from handrail_tools.toolbox.checks import checked, weight_for
from handrail_tools.toolbox.edits import completed

SECONDS_TO_KEEP_CHECKS = 1.0

T = TypeVar("T")


class Orders:
    def __init__(self, tools: list[BaseTool], link: Link, load: Load) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._link = link
        self._load = load
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._calls: dict[int, Call] = {}
        self._checked: dict[int, Arguments] = {}
        """What the latest small checks gave, so that a call which follows need not validate."""
        self._forget_checks(set())

    def obey(self, order: Order) -> None:
        if isinstance(order, Cancel):
            if call := self._calls.get(order.id):
                call.abandon()
            return
        if isinstance(order, Run):
            self._calls[order.id] = Call(order, self._link, self._load)
        self._tasks[order.id] = asyncio.create_task(self._answer(order))

    async def _answer(self, order: Check | Complete | Run) -> None:
        # Another tool's crash must not take the result of a write with it.
        is_a_write = isinstance(order, Run) and order.begin_by is not None
        say = self._link.say if is_a_write else self._link.say_soon
        try:
            say(await self._report_on(order, self._tools[order.tool]))
        except BaseException as error:  # Even an exit, which must not end the other calls.
            cause = f"it was interrupted by {type(error).__name__}"
            if not (order.id in self._calls and self._calls[order.id].is_abandoned):
                cause += f" (incident {results.log_incident(order.tool, error)})"
            say(messages.Interrupted(order.id, cause))
        finally:
            del self._tasks[order.id]
            self._calls.pop(order.id, None)

    async def _report_on(self, order: Check | Complete | Run, tool: BaseTool) -> Report:
        try:
            if isinstance(order, Run):
                return await self._run(order, tool)
            with on_behalf_of(order.caller) if order.caller else nullcontext():
                if isinstance(order, Check):
                    return await _validating(tool, order.given, partial(self._check, order, tool))
                return await _validating(tool, order.given, partial(_complete, order, tool))
        except NotSent as fault:
            return messages.NotBegun(order.id, str(fault))

    def _check(self, order: Check, tool: BaseTool) -> Report:
        given = order.given
        try:
            arguments = checked(tool, given, order.for_review)
            is_kept = arguments.are(given)
            but_for_defaults = is_kept or arguments.are(arguments.data | given)
        except ToolError as error:
            return messages.Refused(order.id, results.raised(tool.name, error))
        except Exception as error:
            told = (describe(error), "".join(traceback.format_exception(error)))
            return messages.Raised(order.id, type(error).__name__, *map(encodable, told))
        self._keep(order.id, arguments)
        return messages.Checked(order.id, arguments.data, is_kept, but_for_defaults)

    def _keep(self, check_id: int, arguments: Arguments) -> None:
        if len(jsontext.dumps(arguments.data)) <= LIGHT_BYTES:
            self._checked[check_id] = arguments

    def _forget_checks(self, old: set[int]) -> None:
        """A check holds a person's data, and no run collects one whose call went to review."""
        for check_id in old:
            self._checked.pop(check_id, None)
        loop = asyncio.get_event_loop()
        loop.call_later(SECONDS_TO_KEEP_CHECKS, self._forget_checks, set(self._checked))

    async def _run(self, order: Run, tool: BaseTool) -> Report:
        arguments = self._checked.pop(order.check_id, None)
        try:
            arguments = arguments or await _validating(
                tool, order.given, partial(_validated_again, tool, order)
            )
        except NotSent:
            raise
        except Exception as error:
            output = results.raised(tool.name, error, self._load.expose_errors)
            return messages.Ended(order.id, output, False)
        call = self._calls[order.id]
        if order.begin_by is not None:
            if not call.is_abandoned and time.monotonic() < order.begin_by:
                self._link.say(messages.Begun(order.id))
            # Checked again after sending: if the runner hears no `Begun` in time, nothing may run.
            if call.is_abandoned or time.monotonic() >= order.begin_by:
                raise NotSent("Its worker was too busy to begin it")
        return await call.run(tool, arguments)


async def _validating(tool: BaseTool, given: dict[str, Any], work: Callable[[], T]) -> T:
    try:
        return await off_the_loop(weight_for(tool, given), work)
    except ApiError as busy:
        raise NotSent(str(busy)) from None


def _complete(order: Complete, tool: BaseTool) -> Report:
    edit = completed(tool, order.given)
    if isinstance(edit, str):
        return messages.Refused(order.id, results.error("invalid_arguments", encodable(edit)))
    return messages.Checked(order.id, edit.payload, True, True)


def _validated_again(tool: BaseTool, order: Run) -> Arguments:
    arguments = tool._validate_arguments(order.given)
    if order.was_kept and not arguments.are(arguments.data | order.given):
        cause = f"{tool.name} did not run, because validation would now change its arguments"
        raise ToolError(cause, code="arguments_changed")
    return arguments
