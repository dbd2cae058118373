"""A run's calls of the tool runner's tools. The run is their session."""

import math
import time
import uuid
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from handrail import jsontext
from handrail.errors import ApiError, ConfigurationError, InvalidData
from handrail.models import (
    ExecutionStatus,
    Operation,
    OperationStatus,
    ReviewStatus,
    StreamToolOutputAvailable,
)
from handrail.models.reviews import MAX_WAIT_SECONDS
from handrail.review.client import find_review
from handrail.runs.clients import Clients
from handrail.runs.endings import Paused
from handrail.runs.keyless import KeylessCalls
from handrail.runs.result import ToolResult, met_a_stop
from handrail.runs.revisions import Revisions
from handrail.runs.timeline import Step, Timeline
from handrail.runs.waits import Waits
from handrail.tools.client import ToolsClient, unfinished_operation
from handrail.tools.model_calls import (
    Arguments,
    ModelCall,
    as_repeat,
    checked_arguments,
    find_operation,
    is_repeat,
    result_or_refusal,
)

# The runner stores a call first, and asks for its review a moment later.
_SECONDS_UNTIL_ASKED = 0.2
_UNSTARTED = (OperationStatus.AWAITING_REVIEW, OperationStatus.QUEUED)


async def definitions(client: ToolsClient, only: Collection[str] | None) -> list[dict[str, Any]]:
    """Each tool's `name`, `description` and `parameters`."""
    offered = {tool["function"]["name"]: tool["function"] for tool in await client.list_tools()}
    if missing := set(only or ()) - offered.keys():
        raise ConfigurationError(f"The tool runner has no tool named {min(missing)!r}")
    return [tool for name, tool in offered.items() if only is None or name in only]


class ToolCalls:
    def __init__(
        self, clients: Clients, timeline: Timeline, waits: Waits, groups: list[str]
    ) -> None:
        self._clients = clients
        self._timeline = timeline
        self._waits = waits
        self._groups = groups
        self.has_called = False
        self.unfinished: dict[str, bool] = {}
        """For each operation that it follows: whether this opening is known to have made it."""
        self._revisions = Revisions()
        self._keyless = KeylessCalls(clients)
        self._whose = {"user_id": timeline.user_id, "session_id": timeline.run_id}
        self._definitions: dict[frozenset[str] | None, list[dict[str, Any]]] = {}

    async def definitions(self, only: frozenset[str] | None) -> list[dict[str, Any]]:
        if only not in self._definitions:
            self._definitions[only] = await definitions(self._clients.tools, only)
        return self._definitions[only]

    async def call(self, name: str, arguments: Arguments, key: Any, context: Any) -> ToolResult:
        """The final result. The same name and key again runs nothing, and finds the same result."""
        first_id = self._timeline.id_for("call", name, key)
        async with self._keyless.only_call_of(name) if key is None else nullcontext():
            started_at = datetime.now(UTC)
            await self._timeline.let_steps_arrive()
            answer = await self._send_latest(name, arguments, first_id, context)
            answer, is_stored = await self._final(answer, arguments, started_at, may_pause=True)
            result = ToolResult.of(answer)
            if result.revise:
                self._revisions.note(answer.toolCallId)
            elif key is None and is_stored and not met_a_stop(result):
                self._keyless.returned.add(name)
            return result

    async def call_for_model(self, call: ModelCall, is_new: bool, may_pause: bool) -> ToolResult:
        """As `call`, with a result for what is refused. `is_new` unless a saved turn is resumed."""
        started_at = datetime.now(UTC)
        await self._timeline.let_steps_arrive()
        sending = self._send_for_model(call, is_new)
        # A refused call has no id of ours, and watchers need one for its step.
        answer = await result_or_refusal(
            replace(call, id=uuid.uuid4().hex), sending, self._timeline.run_id
        )
        final, _ = await self._final(answer, call.arguments, started_at, may_pause)
        return ToolResult.of(as_repeat(final) if is_repeat(answer) else final)

    async def saved(self, call: ModelCall) -> Operation | None:
        """The operation that a call in a saved conversation made, if it made one."""
        try:
            own, other = self._ids_of(call, checked_arguments(call.arguments))
        except InvalidData:
            return None
        return await self._find(other) or await self._find(own)

    async def withdraw(self, is_chosen: Callable[[Operation], bool] = lambda _: True) -> None:
        # In the order that a call goes through them, so that none slips between the two lists.
        for status in _UNSTARTED:
            async for listed in self._operations(status):
                if is_chosen(listed):
                    await self.cancel_unless_started(listed.operation_id)

    async def cancel_unless_started(self, operation_id: str) -> None:
        """Cutting off a running tool would lose its outcome."""
        run_id = self._timeline.run_id
        await self._clients.tools.cancel(operation_id, session_id=run_id, unless_started=True)

    async def _operations(self, status: OperationStatus) -> AsyncIterator[Operation]:
        cursor = None
        while True:
            page = await self._clients.tools.operations(
                **self._whose, status=status.value, cursor=cursor
            )
            for operation in page.items:
                yield operation
            if not (cursor := page.next_cursor):
                return

    async def _send(
        self, name: str, arguments: Arguments, call_id: str, context: Any = None
    ) -> StreamToolOutputAvailable:
        client = self._clients.tools
        self.has_called = True
        sent = await client.call(
            name,
            arguments,
            session_id=self._timeline.run_id,
            tool_call_id=call_id,
            context=context,
            user_id=self._timeline.user_id,
            groups=self._groups,
            agent=self._timeline.agent,
            resume_queue=self._waits.resume_queue,
            opening=self._timeline.opening,
        )
        if operation_id := unfinished_operation(sent):
            self.unfinished.setdefault(operation_id, False)
        return sent

    async def _send_latest(
        self, name: str, arguments: Arguments, call_id: str, context: Any
    ) -> StreamToolOutputAvailable:
        """Send the call, or its successor if it has been sent back."""
        while True:
            call_id, _ = self._revisions.latest(call_id)
            try:
                return await self._waits.create(self._send(name, arguments, call_id, context))
            except ApiError as refusal:
                earlier = await self._find(call_id) if refusal.code == "call_changed" else None
                if not (earlier and earlier.result and ToolResult.of(earlier.result).revise):
                    raise
                self._revisions.note(call_id)

    def _ids_of(self, call: ModelCall, arguments: Arguments) -> tuple[str, str]:
        """A model's call's own id, and the one for when another call has that."""
        key = [call.id, jsontext.digest(jsontext.plain(arguments))]
        id_for = self._timeline.id_for
        return id_for("model call", call.name, call.id), id_for("model call", call.name, key)

    async def _send_for_model(self, call: ModelCall, is_new: bool) -> StreamToolOutputAvailable:
        arguments = checked_arguments(call.arguments)

        async def send_as(call_id: str) -> StreamToolOutputAvailable:
            was_made = is_new and await self._is_stored(call_id)
            answer = await self._waits.create(self._send(call.name, arguments, call_id))
            return as_repeat(answer) if was_made else answer

        try:
            return await send_as(self._timeline.id_for("model call", call.name, call.id))
        except ApiError as refusal:
            if refusal.code != "call_changed":
                raise
            _, other = self._ids_of(call, arguments)
            # A saved call that has been altered must not run beside its original.
            if not (is_new or await self._is_stored(other)):
                raise
        return await send_as(other)

    async def _is_stored(self, call_id: str) -> bool:
        return await self._find(call_id) is not None

    async def _find(self, call_id: str) -> Operation | None:
        return await find_operation(self._clients.tools.operations, call_id, **self._whose)

    async def _final(
        self,
        answer: StreamToolOutputAvailable,
        arguments: Any,
        started_at: datetime,
        may_pause: bool,
    ) -> tuple[StreamToolOutputAvailable, bool]:
        """The call's result, and whether the runner has stored it."""
        if operation_id := unfinished_operation(answer):
            review_url = jsontext.loads_trusted(answer.output).get("review_url")
            result = (await self._follow(operation_id, review_url, may_pause)).result
            # Where retention has dropped the result, the repeat is refused with that cause.
            return result or await self._send(answer.toolName, arguments, answer.toolCallId), True
        if await self._is_stored(answer.toolCallId):
            return answer, True
        await self._show(answer, arguments, started_at)
        return answer, False

    async def _show(
        self, answer: StreamToolOutputAvailable, arguments: Any, started_at: datetime
    ) -> None:
        """The runner shows watchers the calls that it stores, but not reads or refusals."""
        try:
            step = Step(answer.toolCallId, answer.toolName, arguments)
            step.output = jsontext.loads_trusted(answer.output)
        except InvalidData:  # A model made up the name, or the data is too deep for an event.
            return
        step.started_at = started_at
        status = ExecutionStatus.COMPLETED if answer.success else ExecutionStatus.FAILED
        await self._timeline.show_step(step, status)

    async def _follow(
        self, operation_id: str, review_url: str | None, may_pause: bool
    ) -> Operation:
        pause_after = self._waits.pause_after if may_pause else None
        pause_at = math.inf if pause_after is None else time.monotonic() + pause_after
        operation = await self._clients.tools.operation(operation_id)
        self.unfinished[operation_id] = operation.opening == self._timeline.opening
        while not operation.status.is_final:
            seconds: float = MAX_WAIT_SECONDS
            if operation.status is OperationStatus.AWAITING_REVIEW:
                # The runner hears of a decision a moment late, so the review has the last word:
                # a run that was resumed for that decision must not pause again.
                review = await find_review(self._clients.reviews, operation_id)
                if review is None:
                    seconds = _SECONDS_UNTIL_ASKED
                elif review.status is ReviewStatus.WAITING:
                    await self._waits.begin(review)
                    seconds = min(seconds, pause_at - time.monotonic())
                    if seconds <= 0:
                        raise Paused(operation_id, review_url)
            operation = await self._clients.tools.operation(operation_id, wait=seconds)
        self.unfinished.pop(operation_id, None)
        await self._waits.end(operation_id)
        return operation
