"""Erasing what is stored of a person, or of one review."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from handrail.models.agents import HoldsNoKey
from handrail.models.base import Id, WireModel


class ErasureRequest(HoldsNoKey):
    user_id: Id | None = None
    """The owner of the reviews, calls and runs."""
    node_exec_id: Id | None = None
    """The id of one review, or of one stored call."""
    reason: Annotated[str, Field(max_length=2000, pattern=r"\S")]
    """Kept for good, so it should hold nothing personal."""

    @model_validator(mode="after")
    def _says_what_to_erase(self) -> Self:
        if (self.user_id is None) == (self.node_exec_id is None):
            raise ValueError("Give either user_id or node_exec_id")
        return self


class ErasedCounts(WireModel):
    reviews: int = 0
    calls: int = 0
    steps: int = 0
    deliveries: int = 0


class Remainder(WireModel):
    """Something that an erasure could not remove."""

    kind: str
    """`audit_format_1`, `totals`, `stream` or `tool_runner`. Later releases may add others."""
    count: int | None = None
    until: datetime | None = None
    """When it goes by itself, if that is known."""
    detail: str


class Erasure(WireModel):
    id: str
    user_id: str | None
    node_exec_id: str | None
    reason: str
    created_by: str
    created_at: datetime
    finished_at: datetime | None
    status: Literal["running", "done"]
    waiting_for: str | None
    """Why it cannot go on for now."""
    erased: ErasedCounts
    """So far."""
    remaining: list[Remainder]
    """As of now. It is empty until the erasure is done."""


class ErasurePage(WireModel):
    items: list[Erasure]
    next_cursor: str | None
