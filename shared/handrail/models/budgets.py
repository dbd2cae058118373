"""Totals as they stand against their limits."""

from datetime import datetime
from typing import Literal

from handrail.models.base import WireModel


class Budget(WireModel):
    """A total as it stands, for one combination of its `per` values. Amounts are decimal."""

    name: str
    per: list[str] | None
    """The values, as text. Null where they are erased, or were never kept."""
    per_names: list[str]
    """The expressions that give them, such as `agent`."""
    unit: str | None
    limit: str | None
    spent: str
    """What was approved in the period or the window, and not given back."""
    reserved: str
    """What waits."""
    left: str | None
    """The limit less both, negative once it is passed. Null while the total is unknown."""
    uncounted: int = 0
    """How many approvals `spent` lacks, as their amount is not a number."""
    unknown_until: datetime | None = None
    """Set while there are any. Until then, the total is unknown and conditions fail closed."""
    resets_at: datetime | None
    """The end of the period. Null for a window, which slides."""
    period: Literal["day", "week", "month"] | None
    tz: str | None
    window: float | None
    """In seconds."""


class BudgetPage(WireModel):
    names: list[str] = []
    """In the list of all: every total of the file, also those that are not on this page."""
    uncounted: dict[str, int] = {}
    """On its first page, by total: how many approvals it lacks, as they could not be counted."""
    makes_unknown: list[str] = []
    """For a waiting review: the totals that its approval would make unknown."""
    items: list[Budget]
    next_cursor: str | None
