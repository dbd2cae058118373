"""A streaming chat on each framework, behind the same methods.

Each model calls `refund` when the user says "Refund", and otherwise answers "Noted, thank you".
"""

import json

from agents import Agent as OpenAIAgent
from agents import RunConfig, Runner, RunState, SQLiteSession
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ToolDenied
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelRequest
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from handrail.adapters import openai_agents
from handrail.adapters.langchain import HandrailMiddleware
from handrail.adapters.pydantic_ai import Handrail

ASKED = json.dumps({"order": "A-17", "amount": 100})
WORDS = ["Noted, ", "thank ", "you"]


class Chat:
    seen = ()
    """The model's last input, as (role, text), without its own turns."""
    pause = None

    def call_id_for(self, seen):
        self.seen = seen
        return f"call_{len(seen)}" if seen[-1] == ("user", "Refund") else None


class LangChain(Chat):
    def __init__(self):
        chat, roles = self, {"human": "user", "tool": "tool"}

        class Model(BaseChatModel):
            _llm_type = "test"

            def bind_tools(self, *_, **__):
                return self

            def _generate(self, *_, **__):
                raise AssertionError("It streams")

            def _stream(self, messages, *_, **__):
                seen = [(roles[m.type], str(m.text)) for m in messages if m.type in roles]
                chunks = [AIMessageChunk(word) for word in WORDS]
                if call_id := chat.call_id_for(seen):
                    call = {"id": call_id, "name": "refund", "args": ASKED, "index": 0}
                    chunks = [AIMessageChunk("", tool_call_chunks=[call])]
                yield from (ChatGenerationChunk(message=chunk) for chunk in chunks)

        self.model, self._middleware = Model(), HandrailMiddleware(["refund"])
        self.agent = create_agent(
            self.model, middleware=[self._middleware], checkpointer=InMemorySaver()
        )
        self.config = {"configurable": {"thread_id": "thread"}}

    async def say(self, run, text):
        await self._run({"messages": [text] if text else []})

    async def refuse(self, run):
        await self._run(Command(resume={"decisions": [{"type": "reject", "message": "Keep it"}]}))

    async def has_news(self):
        return await self._middleware.ahas_news(
            self.agent.get_state(self.config).values["messages"]
        )

    async def _run(self, given):
        async for _ in self.agent.astream(given, self.config, stream_mode="messages"):
            pass
        self.pause = next((i.value for i in self.agent.get_state(self.config).interrupts), None)


class OpenAIAgents(Chat):
    def __init__(self):
        self.model = ScriptedModel([ModelStep.respond(self._respond)] * 10)
        self._history = []

    def _respond(self, call):
        seen = [
            ("tool", item["output"]) if "output" in item else ("user", item["content"])
            for item in call.input
            if "output" in item or item.get("role") == "user"
        ]
        if call_id := self.call_id_for(seen):
            return [function_call("refund", ASKED, call_id=call_id)]
        return [assistant_message("".join(WORDS))]

    async def say(self, run, text):
        said = [{"role": "user", "content": text}] if text else []
        await self._run(run, await openai_agents.with_results(self._history, said))

    async def refuse(self, run):
        state = await RunState.from_string(self._agent, self._state)
        state.reject(state.get_interruptions()[0], rejection_message="Keep it")
        await self._run(run, openai_agents.resumable(state))

    async def has_news(self):
        return await openai_agents.has_news(self._history)

    async def _run(self, run, given, **options):
        if not isinstance(given, RunState):
            tools = await openai_agents.handrail_tools(["refund"])
            self._agent = OpenAIAgent(
                "Desk", model=openai_agents.HandrailModel(self.model), tools=tools
            )
        result = Runner.run_streamed(
            self._agent, given, hooks=openai_agents.HandrailHooks(), **options
        )
        async for _ in result.stream_events():
            pass
        self._history, self.pause = result.to_input_list(), None
        for item in result.interruptions:
            self.pause, self._state = vars(run.pauses[item.call_id]), result.to_state().to_string()


class OpenAIAgentsAddingInput(OpenAIAgents):
    async def say(self, run, text):
        if not (self.pause and text):
            return await super().say(run, text)
        state = await RunState.from_string(self._agent, self._state)
        state.add_input(text)
        return await self._run(run, openai_agents.resumable(state))


class OpenAIAgentsInASession(OpenAIAgents):
    def __init__(self):
        super().__init__()
        config = RunConfig(session_input_callback=openai_agents.with_results)
        self._options = {"session": SQLiteSession("chat"), "run_config": config}

    async def say(self, run, text):
        await self._run(run, text or [])

    async def _run(self, run, given):
        await super()._run(run, given, **self._options)
        self._history = await self._options["session"].get_items()


class PydanticAI(Chat):
    def __init__(self):
        self._tools = Handrail(["refund"], stream=True)
        self.model = FunctionModel(stream_function=self._stream)
        self.agent = Agent(
            self.model,
            capabilities=[self._tools],
            output_type=[str, DeferredToolRequests],
        )
        self._history = []

    async def _stream(self, messages, _):
        roles = {"user-prompt": "user", "tool-return": "tool"}
        parts = [part for message in messages for part in message.parts]
        seen = [(roles[part.part_kind], part.content) for part in parts if part.part_kind in roles]
        if call_id := self.call_id_for(seen):
            yield {0: DeltaToolCall("refund", ASKED, tool_call_id=call_id)}
            return
        for word in WORDS:
            yield word

    async def say(self, run, text):
        await self._run(text)

    async def refuse(self, run):
        denied = DeferredToolResults(approvals={self._call_id: ToolDenied("Keep it")})
        await self._run(None, deferred_tool_results=denied)

    async def has_news(self):
        return await self._tools.has_news(self._history)

    async def _run(self, text, **options):
        result = await self.agent.run(text, message_history=self._history, **options)
        self._history += ModelMessagesTypeAdapter.validate_json(result.new_messages_json())
        self.pause = None
        if isinstance(result.output, DeferredToolRequests):
            [(self._call_id, self.pause)] = result.output.metadata.items()


class PydanticAIWithThePromptInItsHistory(PydanticAI):
    """As the framework's adapters for web front ends pass it."""

    async def _run(self, text, **options):
        history = [*self._history, ModelRequest.user_text_prompt(text)] if text else self._history
        result = await self.agent.run(message_history=history, **options)
        self._history, self.pause = result.all_messages(), None
        if isinstance(result.output, DeferredToolRequests):
            [(self._call_id, self.pause)] = result.output.metadata.items()
