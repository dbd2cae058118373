"""A tool that each deploy gives another meaning, and that crashes its worker on request."""

from typing import Literal

from effects import EDITION, take_effect

from handrail.tools import tool


@tool(description=f"Transfer an amount in {EDITION}.")
async def transfer(
    order: str, amount: int, crashes: Literal["", "before", "after"], unit: str = EDITION
) -> str:
    await take_effect({"order": order, "amount": amount, "crashes": crashes, "unit": unit})
    return "Transferred"
