"""The OpenAI Agents SDK: `Agent(tools=await handrail_tools())`, run with `HandrailHooks()`."""

import logging
import uuid
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from agents import (
    Agent,
    FunctionTool,
    ItemHelpers,
    ModelResponse,
    RunContextWrapper,
    RunHooks,
    RunState,
    Tool,
    ToolApprovalItem,
    ToolOutputImage,
    ToolOutputText,
    TResponseInputItem,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from handrail.adapters.bridge import MODEL_STEP, Bridge, names
from handrail.adapters.openai_agents_endings import unfit_calls, watch_completions
from handrail.adapters.openai_agents_model import HandrailModel
from handrail.adapters.openai_agents_talk import (
    DECLINED,
    PASSED,
    brought_up_to_date,
    has_news_in,
)
from handrail.adapters.openai_agents_text import stream_to
from handrail.errors import HandrailError
from handrail.runs.attempt import Attempt
from handrail.runs.base import current_attempt
from handrail.runs.calls import definitions
from handrail.runs.endings import Paused
from handrail.tools import ToolsClient
from handrail.tools.images import text_and_images
from handrail.tools.model_calls import ModelCall, is_json_object
from handrail.tools.replies import unfit_response

__all__ = [
    "HandrailHooks",
    "HandrailModel",
    "handrail_tools",
    "has_news",
    "resumable",
    "with_results",
]

log = logging.getLogger("handrail")

_Context = RunContextWrapper[Any]
_REUSED_ID = (
    "The model used the call id %r again, so the Agents SDK skips that call. "
    "Wrap the model in HandrailModel."
)


async def handrail_tools(only: Collection[str] | None = None) -> list[Tool]:
    """The tool runner's tools, or `only` those named. One list serves any number of runs.

    Where the run pauses, a call that awaits review becomes one of the result's `interruptions`.
    """
    watch_completions()
    async with ToolsClient() as client:
        offered = await definitions(client, names(only))
    return [_RunnerTool(definition).as_function_tool() for definition in offered]


def resumable(state: RunState[Any]) -> RunState[Any]:
    """Let `state` go on at the tool runner's calls, where it waits for their reviews' decisions.

    It does not wait for a call that you have rejected, which is withdrawn, or if you have added
    input. It approves nothing in Handrail, and leaves the agent's own interruptions as they are.
    """
    context = state._context  # A state has no public way to read back a rejection.
    for item in state.get_interruptions():
        name, call_id = item.tool_name or "", item.call_id or ""
        if not any(tool.name == name and _is_ours(tool) for tool in item.agent.tools):
            continue
        if context and context.is_tool_approved(name, call_id) is False:
            said = context.get_rejection_message(name, call_id, existing_pending=item) or ""
            if said != PASSED:
                state.reject(item, rejection_message=DECLINED + said.removeprefix(DECLINED))
        elif state.pending_input:
            state.reject(item, rejection_message=PASSED)
        else:
            state.approve(item)
    return state


async def with_results(
    history: Sequence[TResponseInputItem], new_items: Sequence[TResponseInputItem] = ()
) -> list[TResponseInputItem]:
    """A conversation's next input, with the state of each paused call, and news of any that ended.

    It also serves as a `RunConfig`'s `session_input_callback`.
    """
    run = Bridge()
    return await brought_up_to_date(run, [*history, *new_items], await run.tool_names(None))


async def has_news(history: Sequence[TResponseInputItem]) -> bool:
    """Whether a call in `history` has ended, and the model has not been told how."""
    run = Bridge()
    return await has_news_in(run, history, await run.tool_names(None))


def _is_ours(tool: Tool) -> bool:
    return isinstance(tool, FunctionTool) and isinstance(tool.on_invoke_tool, _RunnerTool)


class _PausingTool(FunctionTool):
    """Has no approval check in a run that does not pause.

    Where a tool has one, the framework interrupts the run for any arguments that it cannot parse.
    """

    @property
    def needs_approval(self) -> Any:
        with suppress(HandrailError):
            if not Bridge().may_pause and self.has_our_check():
                return False
        return self._approval_check

    @needs_approval.setter
    def needs_approval(self, check: Any) -> None:
        self._approval_check = check

    def has_our_check(self) -> bool:
        """Whether the approval check is still ours, and the application has not replaced it."""
        return bool(self._approval_check == getattr(self.on_invoke_tool, "awaits_review", None))


class _RunnerTool:
    def __init__(self, definition: dict[str, Any]) -> None:
        self._definition = definition
        self._name = definition["name"]
        self._early: WeakKeyDictionary[Attempt, dict[str, str]] = WeakKeyDictionary()

    def as_function_tool(self) -> FunctionTool:
        return _PausingTool(
            name=self._name,
            description=self._definition["description"],
            params_json_schema=self._definition["parameters"],
            strict_json_schema=False,
            on_invoke_tool=self,
            needs_approval=self.awaits_review,
        )

    async def awaits_review(self, _: _Context, arguments: Any, call_id: str) -> bool:
        """The framework can pause only here, and only making the call tells whether it must."""
        if not Bridge().may_pause:
            return False
        try:
            output = await self._output(arguments, call_id, may_pause=True, is_new=True)
        except Paused:
            return True
        # The runner stores no result of a read-only call, so asking again would run it again.
        self._early.setdefault(current_attempt(), {})[call_id] = output
        return False

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        call_id = context.tool_call_id
        output = self._early.get(current_attempt(), {}).pop(call_id, None)
        if output is None:
            is_new = not context.is_tool_approved(self._name, call_id)
            output = await self._output(arguments, call_id, may_pause=False, is_new=is_new)
        text, images = text_and_images(output)
        shown = [ToolOutputImage(image_url=image.url) for image in images]
        return [ToolOutputText(text=text), *shown] if shown else text

    async def _output(self, arguments: Any, call_id: str, *, may_pause: bool, is_new: bool) -> str:
        run = Bridge()
        if ending := unfit_calls().get(call_id):
            return await run.refuse(self._name, arguments, ending)
        return (await run.call(ModelCall(call_id, self._name, arguments), may_pause, is_new)).output


class HandrailHooks(RunHooks[Any]):
    """Shows watchers each model call, and each call of the agent's own tools."""

    def __init__(self) -> None:
        self._model_calls: WeakKeyDictionary[_Context, str] = WeakKeyDictionary()
        self._used_ids: WeakKeyDictionary[_Context, set[str]] = WeakKeyDictionary()

    async def on_llm_start(
        self,
        context: _Context,
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        watch_completions()  # A model that is given by name may only now have been imported.
        run, ours = Bridge(), {tool.name for tool in agent.tools if _is_ours(tool)}
        # The model is given this very list.
        input_items[:] = await brought_up_to_date(
            run,
            input_items,
            ours,
            lambda call: context.is_tool_approved(call.name, call.id) is False,
        )
        key = self._model_calls[context] = uuid.uuid4().hex
        step = await run.start_step(MODEL_STEP, key, {"agent": agent.name})
        stream_to(step.text, input_items)

    async def on_llm_end(
        self, context: _Context, agent: Agent[Any], response: ModelResponse
    ) -> None:
        said = "".join(ItemHelpers.extract_last_text(item) or "" for item in response.output)
        await Bridge().end_step(MODEL_STEP, self._model_calls.pop(context, ""), said)
        calls = [item for item in response.output if isinstance(item, ResponseFunctionToolCall)]
        if ending := unfit_response(None, response.output):
            unfit_calls().update({call.call_id: ending for call in calls})
        used = self._used_ids.setdefault(context, set())
        for call in calls:
            if call.call_id in used:
                log.warning(_REUSED_ID, call.call_id)
            elif not is_json_object(call.arguments):
                await _pass_unless_reviewed(context, agent, call)
            used.add(call.call_id)

    async def on_tool_start(self, context: _Context, agent: Agent[Any], tool: Tool) -> None:
        if not _is_ours(tool):
            arguments = getattr(context, "tool_arguments", None)
            await Bridge().start_step(tool.name, _key(context, tool), {"arguments": arguments})

    async def on_tool_end(
        self, context: _Context, agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        await Bridge().end_step(tool.name, _key(context, tool), result)


async def _pass_unless_reviewed(
    context: _Context, agent: Agent[Any], call: ResponseFunctionToolCall
) -> None:
    """The framework skips the approval check of arguments that it cannot parse, and pauses."""
    for tool in agent.tools:
        if not (isinstance(tool, _PausingTool) and tool.name == call.name and tool.has_our_check()):
            continue
        if (check := tool.needs_approval) and not await check(
            context, call.arguments, call.call_id
        ):
            context.approve_tool(ToolApprovalItem(agent, call, tool_name=call.name))


def _key(context: _Context, tool: Tool) -> str:
    return context.tool_call_id if isinstance(context, ToolContext) else tool.name
