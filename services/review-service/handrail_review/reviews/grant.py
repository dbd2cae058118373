"""Standing approvals: their bounds, their state, and the record of their end."""

import uuid
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from handrail.models import ActionItem, AuditEvent, Grant
from handrail_review.audit.records import NewRecord, record, user_or_system

RUN_GRANT_LIFETIME = timedelta(hours=24)
LONGEST_GRANT = timedelta(days=90)

State = Literal["in_force", "revoked", "used_up", "expired", "policy_changed", "suspended"]


class GrantDetail(Grant):
    granted_by_name: str | None
    """For showing only. Null wherever `granted_by` is."""
    state: State
    others_in_force: int
    """How many other standing approvals may still approve what this one covers."""


class Standing(NamedTuple):
    """How a grant stands among those of its owner, agent, node and policy."""

    now: datetime
    is_in_force: bool
    others_in_force: int


def state_of(grant: Grant, standing: Standing) -> State:
    if grant.revoked_at:
        return "revoked"
    if grant.uses == grant.max_uses:
        return "used_up"
    if grant.expires_at <= standing.now:
        return "expired"
    if not standing.is_in_force:
        return "policy_changed"
    return "suspended" if grant.suspended else "in_force"


def grants_for(item: ActionItem, run: str, now: datetime, **scope: Any) -> list[Grant]:
    """The standing approvals that an approval asks for. `scope` is what they all share."""

    def grant(lifetime: timedelta, **bounds: Any) -> Grant:
        bounds = {"graph_exec_id": None, "when": None, "max_uses": None} | bounds
        times = {"created_at": now, "expires_at": now + lifetime}
        return Grant(id=str(uuid.uuid4()), uses=0, **scope, **bounds, **times)

    made = []
    if item.auto_approve_future:
        made.append(grant(RUN_GRANT_LIFETIME, graph_exec_id=run))
    if terms := item.grant:
        lifetime = timedelta(seconds=terms.expires_in)
        made.append(grant(lifetime, when=terms.when, max_uses=terms.max_uses))
    return made


def revocation(grant: Grant, revoker: str | None) -> NewRecord:
    """With no `revoker`, a restore has ended it."""
    assert grant.revoked_at
    return record(
        AuditEvent.GRANT_REVOKED,
        node_exec_id=grant.node_exec_id,
        actor=user_or_system(revoker),
        at=grant.revoked_at,
        policy=grant.policy,
        agent=grant.agent,
        details={"grant_id": grant.id, "uses": grant.uses},
    )
