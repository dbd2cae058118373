"""The chat's model: any OpenAI-compatible address, or else a script."""

import asyncio
import json
import os
import re

from pydantic_ai.models.function import DeltaToolCall, FunctionModel

SECONDS_A_WORD = 0.12
HELP = "I can help with a refund. Tell me the order and the amount, such as 40 for A-17."
ASKING = "I am sorry about that. I will ask a colleague to approve your refund."
WAITING = "Your refund still waits for my colleague. I will tell you as soon as I hear."


def chosen_model():
    if not (url := os.environ.get("CHAT_MODEL_URL")):
        return FunctionModel(stream_function=_stream)

    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(base_url=url, api_key=os.environ.get("CHAT_MODEL_KEY", "none"))
    return OpenAIChatModel(os.environ["CHAT_MODEL"], provider=provider)


async def _stream(messages, _):
    text, refund = _reply(messages)
    for word in re.findall(r"\S+\s*", text):
        await asyncio.sleep(SECONDS_A_WORD)
        yield word
    if refund:
        yield {0: DeltaToolCall("refund", json.dumps(refund))}


def _reply(messages):
    """What to say, and the refund to ask for, if any."""
    if ended := [result for result in _results(messages[-1:]) if "tool_name" not in result]:
        if refunded := ended[-1].get("data"):
            return f"Good news: {refunded['amount']} dollars are on their way back to you.", None
        return f"I could not make that refund. {ended[-1]['message']}", None
    if any("tool_name" in result for result in _results(messages)[-1:]):
        return WAITING, None
    said = messages[-1].parts[-1].content
    order, amount = re.search(r"\b[A-Z]-\d+", said), re.search(r"(?<![-\d])\d+", said)
    if order and amount:
        return ASKING, {"order": order[0], "amount": int(amount[0])}
    return HELP, None


def _results(messages):
    """Each of Handrail's results, whether it came from the call or in a later notice."""
    parts = [part for message in messages for part in message.parts]
    returned = [part for part in parts if part.part_kind == "tool-return" or is_notice(part)]
    return [json.loads(part.content[part.content.index("{") :]) for part in returned]


def is_notice(part):
    return part.part_kind == "user-prompt" and bool(
        re.fullmatch(r"\[Handrail\] .*:\n\{.*\}", part.content, re.DOTALL)
    )
