"""The tools that the release has too."""

from effects import take_effect

from handrail.tools import tool


@tool()
async def refund(order: str, amount: int, currency: str = "EUR") -> str:
    """Refund an order."""
    await take_effect({"order": order, "amount": amount, "currency": currency})
    return "Refunded"


@tool()
async def payout(order: str, amount: int, account: str, note: str) -> str:
    """Pay into an account."""
    await take_effect({"order": order, "amount": amount, "account": account, "note": note})
    return f"Paid, with the note {note}"
