"""The audit log's records, and the messages that could not be delivered."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import Field

from handrail.models.base import WireModel


class AuditEvent(StrEnum):
    REQUESTED = "requested"
    EDITED = "edited"
    VOTED = "voted"
    ESCALATED = "escalated"
    DECIDED = "decided"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    CLAIMED = "claimed"
    OUTCOME = "outcome"
    GRANT_CREATED = "grant_created"
    GRANT_USED = "grant_used"
    GRANT_REVOKED = "grant_revoked"
    KEY_CREATED = "key_created"
    KEY_REVOKED = "key_revoked"
    STOP_CREATED = "stop_created"
    STOP_LIFTED = "stop_lifted"
    MOVED = "moved"
    RECOUNTED = "recounted"
    POLICIES_APPLIED = "policies_applied"
    POLICIES_CHANGED = "policies_changed"
    SETTLED = "settled"
    TOOL_CALLED = "tool_called"
    ERASED = "erased"
    LATE_REPORT = "late_report"
    RESTORED = "restored"
    DATABASE_MOVED = "database_moved"
    RESTORE_CONFIRMED = "restore_confirmed"
    TOOL_CHANGED = "tool_changed"
    TOOL_RESTORED = "tool_restored"
    GIVEN_BACK = "given_back"
    MENTION_SEARCHED = "mention_searched"
    DELEGATION_CREATED = "delegation_created"
    DELEGATION_ENDED = "delegation_ended"
    PERSON_DELETED = "person_deleted"
    SLACK_LINKED = "slack_linked"
    SLACK_UNLINKED = "slack_unlinked"
    CONNECTED = "connected"
    DISCONNECTED = "disconnected"


class AuditRecord(WireModel):
    seq: int
    """Its place in the chain, from 1."""
    hash: str
    event: Annotated[AuditEvent | str, Field(union_mode="left_to_right")]
    """A later release may add kinds, which are then plain strings."""
    at: datetime
    actor: str
    """`user:<id>`, `service`, or `system` for a deadline or a policy."""
    node_exec_id: str
    """The id of a review or of a stored call; empty where the record concerns neither."""
    agent: str | None = None
    policy: str | None
    digest: str | None
    """Of the payload that the event concerns."""
    details: dict[str, Any]
    erased: bool = False
    """Its content is gone, so `details` is `{}` and any `digest` is `""`."""
    kept: dict[str, Any] = {}
    """Of an erased record, the details that outlast erasure, such as `approved` and `status`."""


class AuditPage(WireModel):
    items: list[AuditRecord]
    next_cursor: str | None


class Delivery(WireModel):
    """A webhook or message that has failed, and has not arrived since."""

    id: str
    kind: Literal["webhook", "notify"]
    destination: str
    """A name for the address, which is a secret."""
    event: str
    node_exec_id: str
    status: Literal["retrying", "failed"]
    attempts: int
    last_error: str
    created_at: datetime
    next_attempt_at: datetime | None


class DeliveryPage(WireModel):
    items: list[Delivery]
    next_cursor: str | None
