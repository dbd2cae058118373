"""Resume messages, and taking them over HTTP."""

from typing import Annotated

from pydantic import Field

from handrail.models.base import Id, RequestModel, WireModel
from handrail.models.reviews import ReviewStatus

LEASE_SECONDS = 60
MAX_TAKEN = 100
MAX_RECEIPTS = 1000


class ResumeMessage(WireModel):
    """Put on a resume queue, at least once, when a wait ends."""

    user_id: str
    graph_id: str
    graph_version: int
    graph_exec_id: str
    node_exec_id: str
    status: ReviewStatus
    waiting: int
    """How many reviews still wait in the run. Always 0 at the end of a tool call."""


class TakenResume(WireModel):
    receipt: str
    """Renews or ends the message, until someone else takes it."""
    message: ResumeMessage


class TakenResumes(WireModel):
    items: list[TakenResume]


class Receipts(RequestModel):
    receipts: Annotated[list[Id], Field(max_length=MAX_RECEIPTS)]


class HeldReceipts(WireModel):
    receipts: list[str]
    """Those that still counted. The message of any other is done, or has been taken again."""
