"""What writers put in the audit log: plain rows, which the sealer chains once they commit."""

import json
from collections.abc import Sequence
from datetime import datetime
from secrets import token_hex
from typing import Any, NamedTuple

import msgspec

from handrail import jsontext
from handrail.models import AuditEvent, AuditRecord
from handrail_review.audit.chain import Content, Record, commitment_to, timestamp

SERVICE = "service"
SYSTEM = "system"
SALT_BYTES = 16
ERASED_CONTENT = ""

# The details that outlast erasure: ids, and who decided what. Any other is taken for content.
_KEPT = frozenset(
    {"user_id", "node_id", "graph_exec_id", "grant_id", "approved", "stage", "status", "resolution"}
)
# These may name a review, but hold nothing of it.
_NEVER_ERASED = (AuditEvent.ERASED, AuditEvent.GRANT_REVOKED)
_encode = json.JSONEncoder(separators=(",", ":"), default=timestamp, check_circular=False).encode


def user(user_id: str) -> str:
    """The actor for a person; the prefix keeps a user named `system` apart from the system."""
    return f"user:{user_id}"


def user_or_system(user_id: str | None) -> str:
    return user(user_id) if user_id else SYSTEM


class NewRecord(NamedTuple):
    node_exec_id: str
    agent: str | None
    body: str
    content: str | None = None
    """What the body commits to, if the record is erasable."""
    source: str | None = None
    """Names what it records, where that may be reported twice. Only the first is stored."""

    @property
    def size(self) -> int:
        return len(self.body) + len(self.content or "")


class SealedRecord(NamedTuple):
    seq: int
    hash: bytes
    body: str
    content: str | None
    agent: str | None
    """Also in the body, unless the record is older than that field."""

    def shown(self) -> AuditRecord:
        fields = {"agent": self.agent} | jsontext.loads_trusted(self.body)
        if self.content:
            fields |= jsontext.loads_trusted(self.content) | {"kept": {}}
        elif "commitment" in fields:
            fields["erased"] = True
        return AuditRecord(seq=self.seq, hash=self.hash.hex(), **fields)

    def as_lines(self) -> bytes:
        line = Record(self.seq, self.hash.hex(), msgspec.Raw(self.body)).encode()
        if not self.content:
            return line
        return line + Content(self.seq, msgspec.Raw(self.content)).encode()


def record(
    event: AuditEvent,
    *,
    actor: str,
    at: datetime,
    details: dict[str, Any],
    node_exec_id: str = "",
    agent: str | None = None,
    policy: str | None = None,
    digest: str | None = None,
    erased: bool = False,
) -> NewRecord:
    """Build a row. `details` is JSON data, and may also hold times.

    A record of a review or a call has its digest and details beside it, where erasure can reach
    them. One that is about something `erased` already never has them.
    """
    fields = {
        "event": event,
        "at": at,
        "actor": actor,
        "node_exec_id": node_exec_id,
        "agent": agent,
        "policy": policy,
        "digest": digest,
        "details": details,
    }
    content = None
    erasable = bool(node_exec_id) and event not in _NEVER_ERASED
    if erasable or erased:
        kept = {name: value for name, value in details.items() if name in _KEPT}
        fields |= {"digest": None if digest is None else "", "details": {}, "kept": kept}
    if erased:
        fields["erased"] = True
    elif erasable:
        content = _encode({"salt": token_hex(SALT_BYTES), "digest": digest, "details": details})
        fields["commitment"] = commitment_to(content.encode())
    # These very characters are hashed. ASCII is the same in every encoding, and hides nothing.
    return NewRecord(node_exec_id, agent, _encode(fields), content)


def erasure(
    actor: str, at: datetime, details: dict[str, Any], ids: Sequence[str] = ()
) -> NewRecord:
    """The record of an erasure. It explains why earlier records about `ids` have no content."""
    return record(
        AuditEvent.ERASED,
        actor=actor,
        at=at,
        node_exec_id=ids[0] if len(ids) == 1 else "",
        details=details | {"node_exec_ids": list(ids)},
    )
