"""The refund desk as a LangChain agent. The tool runner writes to the ledger."""

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from ticket import announce, read_ticket

import handrail
from handrail.adapters.langchain import HandrailMiddleware

ticket = read_ticket()


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


script = [
    AIMessage("", tool_calls=[{"id": "1", "name": "look_up_order", "args": ticket.look_up}]),
    AIMessage("", tool_calls=[{"id": "2", "name": "refund", "args": ticket.refund}]),
    AIMessage("The ticket is closed."),
]
model = ticket.model or ScriptedModel(messages=iter(script))

agent = create_agent(model, middleware=[HandrailMiddleware(only=["look_up_order", "refund"])])

with handrail.Run(
    "refund-desk", user_id=ticket.user, run_id=ticket.run_id, on_wait=announce
) as run:
    messages = agent.invoke({"messages": [ticket.request]})["messages"]
    run.output = messages[-1].text

for message in messages:
    if message.type == "tool":
        print(message.text)
print(run.output)
