"""The OpenAI Agents SDK: `Agent(tools=await handrail_tools())`, run with `HandrailHooks()`."""

import uuid
from collections.abc import Collection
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
)
from agents.tool_context import ToolContext

from handrail.adapters.bridge import MODEL_STEP, Bridge, names
from handrail.runs.attempt import Attempt
from handrail.runs.base import current_attempt
from handrail.runs.calls import ToolResult, definitions
from handrail.runs.endings import Paused
from handrail.tools import ToolsClient

__all__ = ["HandrailHooks", "handrail_tools", "resumable"]

_Context = RunContextWrapper[Any]


async def handrail_tools(only: Collection[str] | None = None) -> list[Tool]:
    """The tool runner's tools, or `only` those named. One list serves any number of runs.

    Where the run pauses, a call that awaits review becomes one of the result's `interruptions`.
    """
    async with ToolsClient() as client:
        offered = await definitions(client, names(only))
    return [_RunnerTool(definition).as_function_tool() for definition in offered]


def resumable(state: RunState[Any]) -> RunState[Any]:
    """Let `state` go on at the tool runner's calls, where it waits for their reviews' decisions.

    This approves nothing in Handrail, and leaves the agent's own interruptions as they are.
    """
    for item in state.get_interruptions():
        if any(tool.name == item.tool_name and _is_ours(tool) for tool in item.agent.tools):
            state.approve(item)
    return state


def _is_ours(tool: Tool) -> bool:
    return isinstance(tool, FunctionTool) and isinstance(tool.on_invoke_tool, _RunnerTool)


class _RunnerTool:
    def __init__(self, definition: dict[str, Any]) -> None:
        self._definition = definition
        self._name = definition["name"]
        self._early: WeakKeyDictionary[Attempt, dict[str, ToolResult]] = WeakKeyDictionary()

    def as_function_tool(self) -> FunctionTool:
        return FunctionTool(
            name=self._name,
            description=self._definition["description"],
            params_json_schema=self._definition["parameters"],
            strict_json_schema=False,
            on_invoke_tool=self,
            needs_approval=self._awaits_review,
        )

    async def _awaits_review(self, _: _Context, arguments: dict[str, Any], call_id: str) -> bool:
        """The framework can pause only here, and only making the call tells whether it must."""
        run = Bridge()
        if not run.may_pause:
            return False
        try:
            result = await run.call(self._name, arguments, call_id)
        except Paused:
            return True
        # The runner stores no result of a read-only call, so asking again would run it again.
        self._early.setdefault(current_attempt(), {})[call_id] = result
        return False

    async def __call__(self, context: ToolContext[Any], arguments: str) -> str:
        call_id = context.tool_call_id
        result = self._early.get(current_attempt(), {}).pop(call_id, None)
        if result is None:
            result = await Bridge().call(self._name, arguments, call_id, may_pause=False)
        return result.output


class HandrailHooks(RunHooks[Any]):
    """Shows watchers each model call, and each call of the agent's own tools."""

    def __init__(self) -> None:
        self._model_calls: WeakKeyDictionary[_Context, str] = WeakKeyDictionary()

    async def on_llm_start(self, context: _Context, agent: Agent[Any], *_: Any, **__: Any) -> None:
        key = self._model_calls[context] = uuid.uuid4().hex
        await Bridge().start_step(MODEL_STEP, key, {"agent": agent.name})

    async def on_llm_end(
        self, context: _Context, agent: Agent[Any], response: ModelResponse
    ) -> None:
        said = "".join(ItemHelpers.extract_last_text(item) or "" for item in response.output)
        await Bridge().end_step(MODEL_STEP, self._model_calls.pop(context, ""), said)

    async def on_tool_start(self, context: _Context, agent: Agent[Any], tool: Tool) -> None:
        if not _is_ours(tool):
            arguments = getattr(context, "tool_arguments", None)
            await Bridge().start_step(tool.name, _key(context, tool), {"arguments": arguments})

    async def on_tool_end(
        self, context: _Context, agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        await Bridge().end_step(tool.name, _key(context, tool), result)


def _key(context: _Context, tool: Tool) -> str:
    return context.tool_call_id if isinstance(context, ToolContext) else tool.name
