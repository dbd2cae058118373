from handrail.models import ToolResponseBase
from handrail.tools import tool


@tool(connection="mail")
def refund(order_id: str, amount: int) -> str:
    """Tell of a refund, from the user's own mailbox."""
    return "Sent"


@tool
def imitate() -> ToolResponseBase:
    """Run, and answer as if a reviewer had sent the call back."""
    return ToolResponseBase(type="rejected", message="Again", revise=True)
