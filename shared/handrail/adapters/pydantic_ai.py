"""Pydantic AI: `Agent(model, capabilities=[Handrail()])`."""

import asyncio
import uuid
from collections.abc import AsyncIterable, Collection, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic_ai import (
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,
    ToolDefinition,
    UserPromptNode,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import (
    AgentStreamEvent,
    ModelMessage,
    ModelResponse,
    ModelResponseRejectedEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ToolCallPart,
)
from pydantic_ai.toolsets import AgentToolset, ExternalToolset

from handrail.adapters.bridge import MODEL_STEP, Bridge, names, showable
from handrail.adapters.pydantic_ai_talk import (
    as_model_call,
    begin_turn,
    has_news_in,
    returned,
    with_news,
)
from handrail.runs.endings import Paused
from handrail.runs.text import StepText
from handrail.tools.model_calls import is_json_object
from handrail.tools.replies import unfit_in_framework

__all__ = ["Handrail"]


@dataclass
class Handrail(AbstractCapability[Any]):
    """Offers the tool runner's tools, or `only` those named, and shows each step to watchers.

    Where the run pauses, a call that awaits review is left in the `DeferredToolRequests` output.
    Watchers get the text of a streamed run as it is written. With `stream`, every run is one.
    """

    only: Collection[str] | None = None
    stream: bool = False
    _text: StepText | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def has_wrap_run_event_stream(self) -> bool:
        """While this is true, the framework streams every run, which not every model can."""
        return self.stream

    def get_toolset(self) -> AgentToolset[Any]:
        return self._toolset

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        return copy(self)

    async def results_for(self, requests: DeferredToolRequests) -> DeferredToolResults:
        """The `deferred_tool_results` with which to resume. It waits for reviews still open."""
        return await self._results(requests, may_pause=False)

    async def has_news(self, messages: Sequence[ModelMessage]) -> bool:
        """Whether a call in `messages` has ended, and the model has not been told how."""
        return await has_news_in(Bridge(), messages, await self._ours())

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        if isinstance(node, UserPromptNode):
            await begin_turn(Bridge(), node, ctx.messages, await self._ours())
        return node

    async def process_history(
        self, ctx: RunContext[Any], messages: list[ModelMessage]
    ) -> list[ModelMessage]:
        return await with_news(Bridge(), messages)

    async def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        async for event in super().wrap_run_event_stream(ctx, stream=stream):
            match event, self._text:
                case PartStartEvent(part=TextPart(content=piece)), StepText() as text:
                    text.write(piece)
                case PartDeltaEvent(delta=TextPartDelta(content_delta=piece)), StepText() as text:
                    text.write(piece)
                case ModelResponseRejectedEvent(), StepText() as text:
                    text.start_again()
            yield event

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        results = await self._results(requests, may_pause=True)
        return results if results.calls else None

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: Any, handler: Any
    ) -> ModelResponse:
        run = Bridge()
        async with run.step(MODEL_STEP, uuid.uuid4().hex) as step:
            self._text = step.text
            response: ModelResponse = await handler(request_context)
            step.output = showable(response.text or "")
        _mend_turn(run, response, ctx.messages)
        return response

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        """The framework would end the run over bad JSON. The model is told of it instead."""
        is_bad = isinstance(args, str) and not is_json_object(args)
        if ending := _unfit_ending(call, ctx.messages):
            if is_bad or not call.args:
                # As text, since the framework would take an empty dict for a call that was cut off.
                call.args = "{}"
            raise ToolFailed(await Bridge().refuse(call.tool_name, args, ending))
        return {} if is_bad and call.tool_name in await self._ours() else args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Any,
        handler: Any,
    ) -> Any:
        async with Bridge().step(call.tool_name, call.tool_call_id, args) as step:
            result = await handler(args)
            step.output = showable(result)
        return result

    async def _ours(self) -> set[str]:
        return await Bridge().tool_names(names(self.only))

    async def _toolset(self, _: RunContext[Any]) -> ExternalToolset[Any]:
        return ExternalToolset(
            [
                ToolDefinition(
                    name=tool["name"],
                    description=tool["description"],
                    parameters_json_schema=tool["parameters"],
                )
                for tool in await Bridge().definitions(names(self.only))
            ]
        )

    async def _results(
        self, requests: DeferredToolRequests, may_pause: bool
    ) -> DeferredToolResults:
        run = Bridge()
        results = DeferredToolResults()

        async def answer(call: ToolCallPart) -> None:
            try:
                result = await run.call(as_model_call(call), may_pause)
            except Paused as paused:
                review = {"review_id": paused.review_id, "review_url": paused.review_url}
                requests.metadata[call.tool_call_id] = review
            else:
                results.calls[call.tool_call_id] = returned(result)

        ours = await self._ours()
        tasks = [asyncio.create_task(answer(c)) for c in requests.calls if c.tool_name in ours]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        return results


def _mend_turn(run: Bridge, response: ModelResponse, history: list[ModelMessage]) -> None:
    """Give each call an id of its own. In place, since a streamed run keeps this very object."""
    earlier = (each for each in history if isinstance(each, ModelResponse) and each is not response)
    used = [call.tool_call_id for message in earlier for call in message.tool_calls]
    calls = [as_model_call(call) for call in response.tool_calls]
    ids = iter(run.new_turn(calls, used))
    parts = []
    for part in response.parts:
        if isinstance(part, ToolCallPart):
            if (call_id := next(ids)) is None:
                continue
            part = copy(part)
            part.tool_call_id = call_id
        parts.append(part)
    response.parts = parts


def _unfit_ending(call: ToolCallPart, history: list[ModelMessage]) -> str | None:
    """How the reply that holds this call ended, unless it is whole."""
    for reply in reversed(history):
        if isinstance(reply, ModelResponse) and any(
            each.tool_call_id == call.tool_call_id for each in reply.tool_calls
        ):
            # The framework has no `finish_reason` for a provider's word that it does not know.
            ending = reply.finish_reason or (reply.provider_details or {}).get("finish_reason")
            return unfit_in_framework(ending, reply.state)
    return None
