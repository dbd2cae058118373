"""How `handrail policy replay` reads the stored calls that had no review."""

from datetime import datetime
from typing import Any

from handrail.models import OperationStatus
from handrail.models.base import WireModel

PATH = "/api/tools/replay"


class PastCall(WireModel):
    operation_id: str
    tool_name: str
    user_id: str
    agent: str | None
    session_id: str
    arguments: dict[str, Any] | None
    """With their defaults, as a policy would see them. Null if erased, or past their retention."""
    has_facts: bool
    """Whether its tool looks up facts. None were looked up for this call."""
    parameters: dict[str, Any] | None
    """Its tool's schema today, if it is still on offer."""
    status: OperationStatus
    was_dispatched: bool
    created_at: datetime


class PastCallPage(WireModel):
    items: list[PastCall]
    next_cursor: str | None
