"""One small agent for each framework, behind the same three methods.

Each model calls `refund` and the agent's own `note` in one turn, then repeats what `refund` said.
"""

import copy
import json

from agents import Agent as OpenAIAgent
from agents import Runner, RunState, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.function import FunctionModel

from handrail.adapters.langchain import HandrailMiddleware
from handrail.adapters.openai_agents import HandrailHooks, handrail_tools, resumable
from handrail.adapters.pydantic_ai import Handrail
from tests.sdk.desk import REFUND

ONLY = ["refund"]


def note(text: str) -> str:
    """Write a note."""
    return f"Noted: {text}"


class Saved:
    """A paused agent's state."""

    def __init__(self, state):
        self.state = state


class LangChain:
    def __init__(self, own_tool=True):
        self.offered = offered = {}

        class Model(GenericFakeChatModel):
            def bind_tools(self, tools, **_):
                functions = [convert_to_openai_tool(tool)["function"] for tool in tools]
                offered.update({each["name"]: each["parameters"] for each in functions})
                return self

            def _generate(self, messages, *_, **__):
                said = [m.text for m in messages if m.type == "tool" and m.name == "refund"]
                calls = [
                    {"id": "1", "name": "refund", "args": REFUND},
                    {"id": "2", "name": "note", "args": {"text": "hello"}},
                ][: 1 + own_tool]
                message = AIMessage(said[0]) if said else AIMessage("", tool_calls=calls)
                return ChatResult(generations=[ChatGeneration(message=message)])

        self.model = Model(messages=iter(()))

    async def start(self):
        return await self._run({"messages": ["Refund me"]}, InMemorySaver())

    async def resume(self, saved):
        return await self._run(Command(resume="approved"), copy.deepcopy(saved.state))

    async def _run(self, given, saver):
        middleware = [HandrailMiddleware(ONLY)]
        agent = create_agent(self.model, [note], middleware=middleware, checkpointer=saver)
        result = await agent.ainvoke(given, {"configurable": {"thread_id": "thread"}})
        if "__interrupt__" in result:
            assert result["__interrupt__"][0].value["arguments"] == REFUND
            return Saved(saver)
        return json.loads(result["messages"][-1].text)


class OpenAIAgents:
    def __init__(self, own_tool=True, own_approval=False):
        self._note = function_tool(note, needs_approval=own_approval)
        self.offered = {}
        self.model = ScriptedModel([ModelStep.respond(self._respond)] * 10)
        self._calls = 1 + own_tool

    def _respond(self, call):
        self.offered.update({tool.name: tool.params_json_schema for tool in call.tools})
        for item in call.input:
            if item.get("type") == "function_call_output" and item["call_id"] == "1":
                return [assistant_message(item["output"])]
        return [
            function_call("refund", REFUND, call_id="1"),
            function_call("note", {"text": "hello"}, call_id="2"),
        ][: self._calls]

    async def start(self):
        return await self._run(await self._agent(), "Refund me")

    async def resume(self, saved):
        agent = await self._agent()
        state = await RunState.from_string(agent, saved.state)
        return await self._run(agent, resumable(state))

    async def _agent(self):
        tools = [self._note, *await handrail_tools(ONLY)]
        return OpenAIAgent("Desk", model=self.model, tools=tools)

    async def _run(self, agent, given):
        result = await Runner.run(agent, given, hooks=HandrailHooks())
        if result.interruptions:
            return Saved(result.to_state().to_string())
        return json.loads(result.final_output)


class PydanticAI:
    def __init__(self, own_tool=True):
        self.model = FunctionModel(self._respond)
        self._calls = 1 + own_tool
        self.offered = {}
        self._handrail = Handrail(ONLY)
        self._agent = Agent(
            self.model,
            tools=[note],
            capabilities=[self._handrail],
            output_type=[str, DeferredToolRequests],
        )

    def _respond(self, messages, info):
        self.offered.update({t.name: t.parameters_json_schema for t in info.function_tools})
        for part in (part for message in messages for part in message.parts):
            if part.part_kind == "tool-return" and part.tool_name == "refund":
                return ModelResponse([TextPart(part.content)])
        calls = [ToolCallPart("refund", REFUND, "1"), ToolCallPart("note", {"text": "hello"}, "2")]
        return ModelResponse(calls[: self._calls])

    async def start(self):
        return self._ending(await self._agent.run("Refund me"))

    async def resume(self, saved):
        history, requests = saved.state
        result = await self._agent.run(
            message_history=ModelMessagesTypeAdapter.validate_json(history),
            deferred_tool_results=await self._handrail.results_for(requests),
        )
        return self._ending(result)

    def _ending(self, result):
        if isinstance(result.output, DeferredToolRequests):
            return Saved((result.all_messages_json(), result.output))
        return json.loads(result.output)
