"""The events of one run and its steps."""

import asyncio
import uuid
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

from handrail import jsontext
from handrail.errors import Erased, HandrailError, InvalidData, Stopped
from handrail.models import ExecutionEventType, ExecutionStatus
from handrail.models.base import checked_id
from handrail.models.events import as_inputs
from handrail.models.tools import CHAT
from handrail.runs.endings import WORKER_STOPPED, AlreadyUsed, Paused, Rejected
from handrail.runs.publisher import RunPublisher
from handrail.runs.text import StepText
from handrail.tools.model_calls import derived_id

_Status = ExecutionStatus
_OPEN = (_Status.RUNNING, _Status.REVIEW)
# A broker that is away must not hold up reviews and calls.
_SECONDS_FOR_STEPS_TO_ARRIVE = 1.0
# Frameworks suspend or redirect a step by raising these. They are named, to need no import.
_STATUS_AFTER_CONTROL_FLOW = {
    "langgraph.errors.GraphBubbleUp": _Status.REVIEW,
    "langgraph.errors.ParentCommand": _Status.COMPLETED,
    "pydantic_ai.exceptions.ApprovalRequired": _Status.REVIEW,
    "pydantic_ai.exceptions.CallDeferred": _Status.REVIEW,
}


def _inputs_of(value: Any) -> dict[str, Any]:
    return as_inputs(jsontext.plain({} if value is None else value))


def status_after(error: BaseException | None) -> ExecutionStatus:
    """The status of a run or step whose block was left by `error`."""
    match error:
        case None | SystemExit(code=0 | None):
            return _Status.COMPLETED
        case Paused():
            return _Status.REVIEW
        case asyncio.CancelledError() if error.args == (WORKER_STOPPED,):
            return _Status.INCOMPLETE
        case AlreadyUsed():
            return _Status.INCOMPLETE
        case Rejected() | Stopped() | Erased():
            return _Status.TERMINATED
        case BaseExceptionGroup():
            statuses = {status_after(inner) for inner in error.exceptions}
            worst_first = (_Status.FAILED, _Status.TERMINATED, _Status.INCOMPLETE, _Status.REVIEW)
            return next((s for s in worst_first if s in statuses), _Status.COMPLETED)
        case Exception() | SystemExit():
            kinds = (f"{kind.__module__}.{kind.__name__}" for kind in type(error).__mro__)
            return next(filter(None, map(_STATUS_AFTER_CONTROL_FLOW.get, kinds)), _Status.FAILED)
        case _:
            return _Status.TERMINATED


class HasOutput:
    _output: Any = None

    @property
    def output(self) -> Any:
        """Set this to show watchers a result, as `result` in the last event."""
        return self._output

    @output.setter
    def output(self, value: Any) -> None:
        self._output = jsontext.plain(value)


class Step(HasOutput):
    def __init__(self, id: str, name: str, inputs: Any) -> None:
        self.id = id
        self.name = checked_id("A step's name", name)
        self.inputs = _inputs_of(inputs)
        self.started_at = datetime.now(UTC)
        self.text = StepText()

    def write(self, text: str) -> None:
        """Show watchers the next piece of this step's text. It returns at once, in any thread."""
        if not isinstance(text, str):
            raise InvalidData(f"A step's text must be a string, not {type(text).__name__}")
        if not self.text.is_open:
            raise HandrailError("Write a step's text inside its `with` block")
        self.text.write(text)


class Timeline:
    def __init__(
        self,
        user_id: str,
        graph_id: str,
        graph_version: int,
        run_id: str | None,
        inputs: Any,
        has_agent_key: bool,
    ) -> None:
        self.user_id = user_id
        self.graph_id = graph_id
        self.graph_version = graph_version
        self.run_id = run_id or uuid.uuid4().hex
        self.is_new = run_id is None
        """Whether no earlier opening can have had this run's id."""
        self.opening = uuid.uuid4().hex
        """The services keep it with each review and call that this opening is the first to send."""
        self._ids = {"user_id": user_id, "graph_id": graph_id, "graph_version": graph_version}
        # A key says who its agent is. Otherwise a `graph_id` does, unless it is `chat`.
        self.agent = None if has_agent_key else graph_id
        self.agent_unless_implied = self.agent if graph_id == CHAT else None
        if self.agent_unless_implied:
            self._ids["agent"] = self.agent_unless_implied
        self._inputs = _inputs_of(inputs)
        self._started_at = datetime.now(UTC)
        self._steps_named: Counter[str] = Counter()
        self.open_steps: dict[str, Step] = {}
        self._step_events = self._step_events_awaited = 0
        self.publisher: RunPublisher

    def id_for(self, kind: str, name: str, key: Any) -> str:
        """An id that every attempt at this run derives alike, and no other run does."""
        return derived_id(self.user_id, self.run_id, kind, name, key)

    async def show_run(
        self, status: ExecutionStatus, output: Any = None, error: BaseException | None = None
    ) -> None:
        await self.publisher.show(
            {
                "event_type": ExecutionEventType.GRAPH_EXEC_UPDATE,
                **self._ids,
                "id": self.run_id,
                "status": status,
                "inputs": self._inputs,
                "outputs": _outputs(output, error),
                "started_at": self._started_at,
                "ended_at": None if status in _OPEN else datetime.now(UTC),
            }
        )

    async def show_step(
        self, step: Step, status: ExecutionStatus, error: BaseException | None = None
    ) -> None:
        outputs = _outputs(step.output, error)
        if status is _Status.RUNNING:
            self.open_steps[step.id] = step
        else:
            self.open_steps.pop(step.id, None)
            if (text := await step.text.end()) is not None:
                outputs["text"] = [text]
        self._step_events += 1
        await self.publisher.show(
            {
                "event_type": ExecutionEventType.NODE_EXEC_UPDATE,
                **self._ids,
                "graph_exec_id": self.run_id,
                "node_exec_id": step.id,
                "node_id": step.name,
                "status": status,
                "input_data": step.inputs,
                "output_data": outputs,
                "start_time": step.started_at,
                "end_time": None if status in _OPEN else datetime.now(UTC),
            }
        )

    async def _show_text(self, step: Step, offset: int, text: str) -> None:
        ids = {name: value for name, value in self._ids.items() if name != "graph_version"}
        await self.publisher.show(
            {
                "event_type": ExecutionEventType.TEXT_DELTA,
                **ids,
                "graph_exec_id": self.run_id,
                "node_exec_id": step.id,
                "node_id": step.name,
                "offset": offset,
                "text": text,
            }
        )

    async def let_steps_arrive(self) -> None:
        """The services show reviews and calls themselves, which must not overtake our steps."""
        if (count := self._step_events) > self._step_events_awaited:
            await self.publisher.catch_up(_SECONDS_FOR_STEPS_TO_ARRIVE)
            self._step_events_awaited = count

    async def start_step(self, name: str, inputs: Any = None, key: str | None = None) -> Step:
        if not key:
            # A second attempt then updates the first one's steps, rather than adding to them.
            self._steps_named[name] += 1
        step = Step(self.id_for("step", name, key or self._steps_named[name]), name, inputs)
        step.text.open(partial(self._show_text, step))
        await self.show_step(step, _Status.RUNNING)
        return step

    async def end_step(self, step: Step, error: BaseException | None = None) -> None:
        await self.show_step(step, status_after(error), error)

    @asynccontextmanager
    async def step(
        self, name: str, inputs: Any = None, key: str | None = None
    ) -> AsyncIterator[Step]:
        step = await self.start_step(name, inputs, key)
        try:
            yield step
        except BaseException as error:
            await self.end_step(step, error)
            raise
        await self.end_step(step)


def _outputs(output: Any, error: BaseException | None) -> dict[str, list[Any]]:
    outputs = {} if output is None else {"result": [output]}
    if status_after(error) not in (_Status.REVIEW, _Status.COMPLETED):
        # Events reach the owner's browser, and an exception's text may hold a secret.
        is_ours = isinstance(error, Rejected | Stopped | Erased)
        outputs["error"] = [str(error) if is_ours else type(error).__name__]
    return outputs
