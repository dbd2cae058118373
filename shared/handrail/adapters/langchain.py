"""LangChain and LangGraph: `create_agent(model, middleware=[HandrailMiddleware()])`."""

import uuid
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.messages import AnyMessage, RemoveMessage, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command, interrupt

from handrail.adapters.bridge import MODEL_STEP, Bridge, names, showable
from handrail.adapters.langchain_talk import (
    as_error,
    as_message,
    as_model_call,
    brought_up_to_date,
    has_news_in,
    refusal_resumed_with,
)
from handrail.adapters.langchain_text import streaming_to
from handrail.adapters.langchain_turns import UNPARSED, mended, unfit_ending
from handrail.errors import ConfigurationError
from handrail.runs.endings import Paused
from handrail.tools.model_calls import ModelCall

__all__ = ["HandrailMiddleware"]

_Answer = ToolMessage | Command[Any]
_Reply = ModelResponse[Any] | ExtendedModelResponse[Any]
_Definitions = list[dict[str, Any]]


class HandrailMiddleware(AgentMiddleware[Any, Any, Any]):
    """Offers the tool runner's tools, or `only` those named, and shows each step to watchers.

    Where the run pauses, a call that awaits review becomes an `interrupt`. Resuming it with a "no"
    withdraws the call. Any other value is ignored: only the review approves.
    """

    def __init__(self, only: Collection[str] | None = None) -> None:
        self._only = names(only)

    def has_news(self, messages: Sequence[AnyMessage]) -> bool:
        """Whether a call in `messages` has ended, and the model has not been told how."""
        run = Bridge()
        return run.wait_for(self._has_news(run, messages))

    async def ahas_news(self, messages: Sequence[AnyMessage]) -> bool:
        return await self._has_news(Bridge(), messages)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> _Reply:
        run = Bridge()
        request, history = run.wait_for(self._prepared(run, request))
        with run.step_sync(MODEL_STEP, uuid.uuid4().hex) as step, streaming_to(step.text):
            response = handler(request)
            step.output = _said(response)
        return _after(history, mended(run, request, response))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> _Reply:
        run = Bridge()
        request, history = await self._prepared(run, request)
        async with run.step(MODEL_STEP, uuid.uuid4().hex) as step:
            with streaming_to(step.text):
                response = await handler(request)
            step.output = _said(response)
        return _after(history, mended(run, request, response))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Answer]
    ) -> _Answer:
        run, call = Bridge(), _call_in(request)
        if ending := unfit_ending(request):
            return as_error(call, run.wait_for(run.refuse(call.name, call.arguments, ending)))
        if call.name not in run.wait_for(run.tool_names(self._only)):
            with run.step_sync(call.name, call.id, call.arguments) as step:
                answer = _refusal(request) or handler(request)
                step.output = _shown(answer)
            return answer
        answer_or_pause = run.wait_for(_answer(run, call, refusal_resumed_with()))
        return _unless_paused(call, answer_or_pause)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Answer]]
    ) -> _Answer:
        run, call = Bridge(), _call_in(request)
        if ending := unfit_ending(request):
            return as_error(call, await run.refuse(call.name, call.arguments, ending))
        if call.name not in await run.tool_names(self._only):
            async with run.step(call.name, call.id, call.arguments) as step:
                answer = _refusal(request) or await handler(request)
                step.output = _shown(answer)
            return answer
        return _unless_paused(call, await _answer(run, call, refusal_resumed_with()))

    async def _has_news(self, run: Bridge, messages: Sequence[AnyMessage]) -> bool:
        return await has_news_in(run, messages, await run.tool_names(self._only))

    async def _prepared(
        self, run: Bridge, request: ModelRequest[Any]
    ) -> tuple[ModelRequest[Any], list[AnyMessage] | None]:
        """With our tools and news; and the conversation to save, if the news has changed it.

        A `before_agent` hook would be simpler, but adds an empty update to every agent's stream.
        """
        request = _offering(request, await run.definitions(self._only))
        ours, saved = await run.tool_names(self._only), request.state["messages"]
        history = shown = await brought_up_to_date(run, saved, ours)
        if history == saved:
            return request, None
        if request.messages != saved:  # Another middleware has trimmed or edited them.
            shown = await brought_up_to_date(run, request.messages, ours)
        return request.override(messages=shown), history


def _after(history: list[AnyMessage] | None, response: ModelResponse[Any]) -> _Reply:
    if history is None:
        return response
    # The state's reducer can only append, and a result must follow its call.
    messages = [RemoveMessage(REMOVE_ALL_MESSAGES), *history, *response.result]
    return ExtendedModelResponse(response, Command(update={"messages": messages}))


async def _answer(run: Bridge, call: ModelCall, refusal: str | None) -> ToolMessage | Paused:
    declined = None if refusal is None else await run.decline(call, refusal)
    try:
        return as_message(call, declined or await run.call(call))
    except Paused as paused:
        return paused


def _unless_paused(call: ModelCall, answer: ToolMessage | Paused) -> ToolMessage:
    while isinstance(answer, Paused):
        # This raises, once it has returned each value that the task was resumed with.
        review = {"review_id": answer.review_id, "review_url": answer.review_url}
        interrupt({**review, "tool": call.name, "arguments": call.arguments})
    return answer


def _offering(request: ModelRequest[Any], definitions: _Definitions) -> ModelRequest[Any]:
    taken = {definition["name"] for definition in definitions}
    for tool in request.tools:
        if not isinstance(tool, dict) and tool.name in taken:
            raise ConfigurationError(
                f"The agent and the tool runner both have a tool named {tool.name!r}. "
                "Remove the agent's, or leave the runner's out with `only`."
            )
    ours = [{"type": "function", "function": definition} for definition in definitions]
    return request.override(tools=[*request.tools, *ours])


def _call_in(request: ToolCallRequest) -> ModelCall:
    call = as_model_call(request.tool_call)
    if not call.id:
        raise ConfigurationError(f"The model called {call.name!r} without a tool call id")
    return call


def _refusal(request: ToolCallRequest) -> ToolMessage | None:
    """The agent's own tool must not run on its defaults in place of what could not be parsed."""
    if UNPARSED not in request.tool_call["args"]:
        return None
    return as_error(_call_in(request), "Invalid arguments. Send the whole JSON object again")


def _said(response: ModelResponse[Any]) -> Any:
    return showable("".join(message.text for message in response.result))


def _shown(answer: _Answer) -> Any:
    return showable(answer.content) if isinstance(answer, ToolMessage) else None
