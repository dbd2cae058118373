"""The refund desk on the OpenAI Agents SDK. The tool runner writes to the ledger."""

import asyncio

from agents import Agent, Runner, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from ticket import announce, read_ticket

import handrail
from handrail.adapters.openai_agents import HandrailHooks, handrail_tools

set_tracing_disabled(True)
ticket = read_ticket()

script = [
    [function_call("look_up_order", ticket.look_up, call_id="1")],
    [function_call("refund", ticket.refund, call_id="2")],
    [assistant_message("The ticket is closed.")],
]
model = ticket.model or ScriptedModel(script)


async def main():
    tools = await handrail_tools(only=["look_up_order", "refund"])
    agent = Agent("Refund desk", model=model, tools=tools)

    async with handrail.AsyncRun(
        "refund-desk", user_id=ticket.user, run_id=ticket.run_id, on_wait=announce
    ) as run:
        result = await Runner.run(agent, ticket.request, hooks=HandrailHooks())
        run.output = result.final_output

    for item in result.new_items:
        if item.type == "tool_call_output_item":
            print(item.output)
    print(run.output)


asyncio.run(main())
