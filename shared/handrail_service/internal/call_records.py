"""How a tool runner has calls, and changes to connections, put in the audit log."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from handrail.models.base import AgentName, Id, WireModel

PATH = "/api/review/audit/calls"
MAX_RECORDS = 500
AUDIT_LANE = "audit"

Change = Literal["connected", "disconnected", "revoked", "erased", "abandoned"]


class CallRecord(WireModel):
    """The end of a call that had no review, or the settlement of any call."""

    operation_id: Id
    user_id: Id
    agent: AgentName | None = None
    session_id: Id
    tool_call_id: Id
    tool_name: str
    status: Literal["succeeded", "failed", "cancelled", "rejected", "unknown"]
    at: AwareDatetime
    message: str | None = None
    settled_by: Id | None = None
    arguments: str | None = None
    """As JSON text, so that this envelope does not make them too deep."""
    digest: str | None = None
    """Of the arguments, where they are not sent."""
    erased: bool = False


class ConnectionRecord(WireModel):
    """It does not name the account at the provider, since it is never erased."""

    account_id: Id
    user_id: Id
    connection: Id
    change: Change
    at: AwareDatetime


class CallRecords(WireModel):
    records: Annotated[list[CallRecord | ConnectionRecord], Field(max_length=MAX_RECORDS)]
