"""A reviewer's side of a review: checking an edit, and voting."""

from typing import Annotated, Any

from pydantic import Field, StrictBool

from handrail.models.base import Id, RequestModel, WireModel
from handrail.models.grants import GrantTerms
from handrail.models.reviews import Review


class ActionItem(RequestModel):
    node_exec_id: Id
    approved: StrictBool
    message: str | None = None
    reviewed_data: Any = None
    auto_approve_future: StrictBool = False
    digest: str | None = None
    grant: GrantTerms | None = None
    revise: StrictBool = False
    """With a rejection and a `message`: send it back for another try."""


class EditCheckRequest(RequestModel):
    reviewed_data: Any


class EditCheck(WireModel):
    """An edit as its tool would complete it, and where it would take the review."""

    payload: Any
    facts: dict[str, Any] | None
    totals: dict[str, int | float | str | None] | None = None
    """As they would be with the edit."""
    makes_unknown: list[str] = []
    """The totals that its approval would make unknown, as its amount is not a number."""
    policy: str | None
    quorum: int


class ActionRequest(RequestModel):
    # More than a body can hold of real ones. The service has its own, lower limit.
    reviews: Annotated[list[ActionItem], Field(max_length=100_000)]


class ActionResponse(WireModel):
    approved_count: int
    rejected_count: int
    failed_count: int = 0
    error: str | None = None
    reviews: list[Review]
