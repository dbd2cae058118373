"""Taking resume messages over HTTP."""

from typing import Annotated

from pydantic import Field

from handrail.models.base import Id, RequestModel, WireModel
from handrail.models.reviews import ResumeMessage

LEASE_SECONDS = 60
MAX_TAKEN = 100
MAX_RECEIPTS = 1000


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
