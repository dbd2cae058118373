"""The shop's one tool. It runs in the tool runner, and never in the web app."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Annotated

from pydantic import Field

from handrail.tools import tool


@tool(requires_review=True)
def refund(order: str, amount: Annotated[int, Field(gt=0, description="In dollars")]) -> dict:
    """Refund part or all of an order."""
    path = os.environ.get("CHAT_LEDGER", Path(__file__).with_name("ledger.sqlite3"))
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS refunds (order_id TEXT, amount INTEGER)")
        db.execute("INSERT INTO refunds VALUES (?, ?)", (order, amount))
    return {"order": order, "amount": amount}
