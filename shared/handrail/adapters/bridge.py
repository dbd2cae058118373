"""The current run, as adapters use it: from any thread or event loop."""

import uuid
from collections.abc import AsyncIterator, Collection, Coroutine, Iterable
from contextlib import AbstractContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import pydantic_core

from handrail import jsontext
from handrail.errors import InvalidData
from handrail.models import ExecutionStatus
from handrail.models.base import is_id
from handrail.runs.base import current_attempt
from handrail.runs.endings import Paused
from handrail.runs.loop import await_on, block_on, entered_on
from handrail.runs.result import ToolResult
from handrail.runs.talk import News
from handrail.runs.timeline import Step
from handrail.tools import replies, results
from handrail.tools.model_calls import ModelCall, distinct_ids

MODEL_STEP = "model"

T = TypeVar("T")


@dataclass(frozen=True)
class Conversation:
    outputs: list[str]
    """The text of each tool's result."""
    said: list[str]
    """The text of each message in the user's role."""


def names(only: Collection[str] | None) -> frozenset[str] | None:
    if isinstance(only, str):
        raise InvalidData("`only` must be a list of tool names, not one string")
    return None if only is None else frozenset(only)


def showable(value: Any) -> Any:
    """A framework's value as JSON data. Showing a step is no reason to fail it."""
    try:
        return jsontext.plain(pydantic_core.to_jsonable_python(value, serialize_unknown=True))
    except ValueError as error:
        return f"Not shown: {type(error).__name__}"


def vetted_content(content: Any, news: News) -> Any:
    """Of a user's message: text, or a list of parts, of which some are text or have a `text`."""
    match content:
        case str():
            return news.vetted(content)
        case list() | tuple():
            return [vetted_content(part, news) for part in content]
        case {"text": str(text)}:
            return {**content, "text": news.vetted(text)}
    return content


def _step_name(name: str) -> str:
    """A model may make up a tool's name, and the framework must get to tell it so."""
    return name if is_id(name) else "unknown tool"


class Bridge:
    def __init__(self) -> None:
        self._attempt = current_attempt()
        self._loop = self._attempt.loop
        self._timeline = self._attempt.timeline
        self.may_pause = self._attempt.may_pause

    async def definitions(self, only: frozenset[str] | None) -> list[dict[str, Any]]:
        return await await_on(self._loop, self._attempt.tools.definitions(only))

    async def tool_names(self, only: frozenset[str] | None) -> set[str]:
        return {tool["name"] for tool in await self.definitions(only)}

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """Any of these methods, for sync code."""
        return block_on(self._loop, work, self._attempt.opening_thread)

    def new_turn(self, calls: list[ModelCall], used: Iterable[Any]) -> list[str | None]:
        """The `distinct_ids` of what a model has just answered, to save in the conversation."""
        ids = distinct_ids(calls, used)
        self._attempt.new_calls.update(filter(None, ids))
        return ids

    async def call(
        self, call: ModelCall, may_pause: bool = True, is_new: bool = False
    ) -> ToolResult:
        attempt = self._attempt
        if attempt.new_calls[call.id]:
            attempt.new_calls[call.id] -= 1
            is_new = True
        attempt.pauses.pop(call.id, None)
        calling = attempt.tools.call_for_model(self._in_turn(call), is_new, may_pause)
        try:
            return await await_on(self._loop, calling)
        except Paused as paused:
            attempt.pauses[call.id] = Paused(paused.review_id, paused.review_url)
            raise

    async def state_of(self, call: ModelCall) -> ToolResult:
        return await await_on(self._loop, self._attempt.talk.state_of(self._in_turn(call)))

    async def decline(self, call: ModelCall, reason: str | None) -> ToolResult | None:
        return await await_on(self._loop, self._attempt.talk.decline(self._in_turn(call), reason))

    async def news(self, conversation: Conversation) -> News:
        telling = self._attempt.talk.news(conversation.outputs, conversation.said)
        return await await_on(self._loop, telling)

    async def has_news(self, conversation: Conversation, unanswered: Iterable[ModelCall]) -> bool:
        for call in unanswered:
            if await await_on(self._loop, self._attempt.talk.has_ended(self._in_turn(call))):
                return True
        return bool((await self.news(conversation)).notices)

    def _in_turn(self, call: ModelCall) -> ModelCall:
        turn = self._attempt.turn
        return call if turn is None else replace(call, id=[call.id, turn])

    async def refuse(self, name: str, arguments: Any, unfit_ending: str) -> str:
        """The result of a call in a reply that is not whole. Watchers see it as a failed step."""
        step = Step(uuid.uuid4().hex, _step_name(name), showable(arguments))
        step.output = output = replies.refusal(unfit_ending)
        await await_on(self._loop, self._timeline.show_step(step, ExecutionStatus.FAILED))
        return results.encode(output, self._timeline.run_id)

    async def start_step(self, name: str, key: str, inputs: Any = None) -> Step:
        starting = self._timeline.start_step(_step_name(name), showable(inputs), key)
        return await await_on(self._loop, starting)

    async def end_step(self, name: str, key: str, output: Any) -> None:
        step = self._timeline.open_steps.get(self._timeline.id_for("step", name, key))
        if step:
            step.output = showable(output)
            await await_on(self._loop, self._timeline.end_step(step))

    @asynccontextmanager
    async def step(self, name: str, key: str, inputs: Any = None) -> AsyncIterator[Step]:
        step = await self.start_step(name, key, inputs)
        try:
            yield step
        except BaseException as error:
            await await_on(self._loop, self._timeline.end_step(step, error))
            raise
        await await_on(self._loop, self._timeline.end_step(step))

    def step_sync(self, name: str, key: str, inputs: Any = None) -> AbstractContextManager[Step]:
        return entered_on(self._loop, self.step(name, key, inputs))
