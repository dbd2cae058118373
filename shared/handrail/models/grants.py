"""Standing approvals."""

from datetime import datetime
from typing import Annotated

from pydantic import Field, StrictInt

from handrail.models.base import RequestModel, Seconds, WireModel


class GrantTerms(RequestModel):
    """The bounds of a standing approval across runs."""

    when: str | None = None
    """CEL over `data`, `user_id`, `agent`, `graph_id` and `node_id`."""
    max_uses: Annotated[StrictInt, Field(ge=1, le=2**31 - 1)]
    expires_in: Seconds


class Grant(WireModel):
    """A standing approval."""

    id: str
    user_id: str
    """The owner whose requests it covers."""
    graph_id: str
    agent: str | None = None
    """The one agent that it covers."""
    node_id: str
    graph_exec_id: str | None
    """The one run that it covers, or null for every run."""
    granted_by: str | None
    """Null for an owner who did not give it."""
    node_exec_id: str
    """The review whose approval made it."""
    policy: str | None
    when: str | None
    max_uses: int | None
    uses: int
    created_at: datetime
    expires_at: datetime
    revoked_at: datetime | None = None
    suspended: bool = False
    """Its giver was last seen without the group that let them give it, so it approves nothing."""
