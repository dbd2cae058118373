"""The refund desk as a Pydantic AI agent. The tool runner writes to the ledger."""

from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from ticket import announce, read_ticket

import handrail
from handrail.adapters.pydantic_ai import Handrail

ticket = read_ticket()

script = [
    ToolCallPart("look_up_order", ticket.look_up, tool_call_id="1"),
    ToolCallPart("refund", ticket.refund, tool_call_id="2"),
    TextPart("The ticket is closed."),
]
model = ticket.model or FunctionModel(lambda messages, info: ModelResponse([script.pop(0)]))

agent = Agent(model, capabilities=[Handrail(only=["look_up_order", "refund"])])

with handrail.Run(
    "refund-desk", user_id=ticket.user, run_id=ticket.run_id, on_wait=announce
) as run:
    result = agent.run_sync(ticket.request)
    run.output = result.output

for message in result.all_messages():
    for part in message.parts:
        if part.part_kind == "tool-return":
            print(part.content)
print(run.output)
