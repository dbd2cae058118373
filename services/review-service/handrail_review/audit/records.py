"""What writers put in the audit log: plain rows, which the sealer chains once they commit."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    Identity,
    Index,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

from handrail.models import AuditEvent
from handrail_review.audit.chain import timestamp

SERVICE = "service"
SYSTEM = "system"


def user(user_id: str) -> str:
    """The actor for a person; the prefix keeps a user named `system` apart from the system."""
    return f"user:{user_id}"


@dataclass(frozen=True, slots=True)
class NewRecord:
    """The columns of a row that its writer sets."""

    node_exec_id: str
    body: str


def record(
    event: AuditEvent,
    *,
    node_exec_id: str,
    actor: str,
    at: datetime,
    policy: str | None,
    digest: str | None,
    details: dict[str, Any],
) -> NewRecord:
    """Build a row. `details` is JSON data, and may also hold times."""
    fields = {
        "event": event,
        "at": at,
        "actor": actor,
        "node_exec_id": node_exec_id,
        "policy": policy,
        "digest": digest,
        "details": details,
    }
    # These very characters are hashed. ASCII is the same in every encoding, and hides nothing.
    return NewRecord(node_exec_id, json.dumps(fields, separators=(",", ":"), default=timestamp))


def records_table(metadata: MetaData) -> Table:
    """Triggers refuse every change to a row but one: setting its `seq` and `hash`, once."""
    return Table(
        "audit_records",
        metadata,
        Column("id", BigInteger, Identity(), primary_key=True),
        Column("node_exec_id", Text, nullable=False),
        Column("body", Text, nullable=False),
        Column("seq", BigInteger),
        Column("hash", LargeBinary),
        Index("audit_unsealed", "id", postgresql_where="seq IS NULL"),
        Index("audit_chain", "seq", unique=True, postgresql_where="seq IS NOT NULL"),
        Index("audit_review", "node_exec_id", "seq", postgresql_where="seq IS NOT NULL"),
    )


def checkpoints_table(metadata: MetaData) -> Table:
    return Table(
        "audit_checkpoints",
        metadata,
        Column("seq", BigInteger, primary_key=True, autoincrement=False),
        Column("signed_at", DateTime(timezone=True), nullable=False),
        Column("line", Text, nullable=False),
    )
