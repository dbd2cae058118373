"""Pydantic AI: `Agent(model, capabilities=[Handrail()])`."""

import asyncio
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pydantic_ai import DeferredToolRequests, DeferredToolResults, RunContext, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.toolsets import AgentToolset, ExternalToolset

from handrail.adapters.bridge import MODEL_STEP, Bridge, names, showable
from handrail.runs.endings import Paused

__all__ = ["Handrail"]


@dataclass
class Handrail(AbstractCapability[Any]):
    """Offers the tool runner's tools, or `only` those named, and shows each step to watchers.

    Where the run pauses, a call that awaits review is left in the `DeferredToolRequests` output.
    """

    only: Collection[str] | None = None

    def get_toolset(self) -> AgentToolset[Any]:
        return self._toolset

    async def results_for(self, requests: DeferredToolRequests) -> DeferredToolResults:
        """The `deferred_tool_results` with which to resume. It waits for reviews still open."""
        return await self._results(requests, may_pause=False)

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        results = await self._results(requests, may_pause=True)
        return results if results.calls else None

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: Any, handler: Any
    ) -> ModelResponse:
        async with Bridge().step(MODEL_STEP, uuid.uuid4().hex) as step:
            response: ModelResponse = await handler(request_context)
            step.output = showable(response.text or "")
        return response

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Any,
        handler: Any,
    ) -> Any:
        own_pauses = (ApprovalRequired, CallDeferred)
        async with Bridge().step(call.tool_name, call.tool_call_id, args, own_pauses) as step:
            result = await handler(args)
            step.output = showable(result)
        return result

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
        ours = {tool["name"] for tool in await run.definitions(names(self.only))}
        results = DeferredToolResults()

        async def answer(call: ToolCallPart) -> None:
            try:
                result = await run.call(
                    call.tool_name, call.args or {}, call.tool_call_id, may_pause
                )
            except Paused:
                return
            output = result.output if result.success else ToolFailed(result.output)
            results.calls[call.tool_call_id] = output

        tasks = [asyncio.create_task(answer(c)) for c in requests.calls if c.tool_name in ours]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        return results
