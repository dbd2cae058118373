"""The tools that both the fake and the real runner are given."""

import os
from pathlib import Path

from handrail.tools import ToolContext, ToolError, tool


@tool(requires_review=True)
def refund(order: str, amount: int, reason: str = "damaged") -> int:
    """Refund an order."""
    if amount > 1000:
        raise ToolError("That is more than was paid", code="too_much")
    with Path(os.environ["SHOP_LEDGER"]).open("a") as ledger:
        ledger.write(f"{amount}\n")
    if order == "flaky":
        raise TimeoutError
    return amount


@refund.facts
def refund_facts(order: str) -> dict:
    if order == "none":
        raise ToolError("There is no such order")
    return {"paid": 1000}


@tool(read_only=True)
def whoami(context: ToolContext) -> list:
    """Say whose call this is."""
    return [context.user_id, context.session.session_id, context.agent]


@tool(required_groups=["staff"])
def restock() -> str:
    """Fill the shelves."""
    return "done"


@tool(connection="mail")
def send_mail(context: ToolContext) -> str:
    """Write from the user's own mailbox."""
    return f"Sent with {context.access_token}, of {len(context.access_token)} letters"
