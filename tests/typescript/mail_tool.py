from handrail.tools import tool


@tool(connection="mail")
def refund(order_id: str, amount: int) -> str:
    """Tell of a refund, from the user's own mailbox."""
    return "Sent"
