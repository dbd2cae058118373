"""The agent: one turn of a conversation. This is the part that is about Handrail."""

import asyncio
from weakref import WeakValueDictionary

import store
from model import chosen_model
from pydantic_ai import Agent, DeferredToolRequests

import handrail
from handrail.adapters.pydantic_ai import Handrail

RUN_ID = "support-chat"  # A run's id is its user's own, so each customer has a run of this name.
INSTRUCTIONS = "You answer a shop's customers, briefly. A colleague must approve each refund."

tools = Handrail(only=["refund"], stream=True)
agent = Agent(
    chosen_model(),
    instructions=INSTRUCTIONS,
    capabilities=[tools],
    output_type=[str, DeferredToolRequests],
)
turns = WeakValueDictionary()  # A lock for each customer, while any of their turns needs it.


async def take_turn(customer, text=None):
    """Answer `text`. With none, tell the customer how a refund ended, unless they know."""
    async with turns.setdefault(customer, asyncio.Lock()):
        history = store.load(customer)
        shown = {"after": len(history), "text": text}
        async with handrail.AsyncRun(
            "support", user_id=customer, run_id=RUN_ID, inputs=shown, resume_queue="chat"
        ):
            if text or await tools.has_news(history):
                result = await agent.run(text, message_history=history)
                store.save(customer, result.all_messages())


worker = handrail.ResumeWorker("chat", lambda ended: take_turn(ended.user_id))
