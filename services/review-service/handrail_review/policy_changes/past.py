"""Requests as they were made and handled, for a replay."""

from datetime import datetime
from typing import Any

from handrail.models import OperationStatus, Resolution, ReviewStatus, Stage
from handrail.models.base import WireModel
from handrail.models.tools import CHAT
from handrail_review.policies.terms import Terms
from handrail_service.configuration.tables.policies import Action
from handrail_service.internal.past_calls import PastCall


class Handling(WireModel):
    action: Action
    policy: str | None
    stages: list[Stage]
    """Who is asked, where the action is `review`."""

    @classmethod
    def of(cls, action: Action, terms: Terms) -> "Handling":
        steps = terms.steps if action == "review" else ()
        stages = [Stage(reviewers=sorted(step.reviewers), quorum=step.quorum) for step in steps]
        return cls(action=action, policy=terms.policy, stages=stages)


class PastRequest(WireModel):
    """What a policy could know of a stored review, and what became of it."""

    node_exec_id: str
    node_id: str
    user_id: str
    graph_id: str
    graph_exec_id: str = ""
    agent: str | None
    kind: str
    """A review's, or `call` for a call that had none."""
    original_payload: Any
    edited_payload: Any
    """Null unless it was edited."""
    edit_schema: dict[str, Any] | None
    facts: dict[str, Any] | None
    marks: list[str] = []
    is_for_people_only: bool = False
    handling: Handling
    status: ReviewStatus
    outcome: str | None = None
    """Only where totals take its word: a tool's, or an admin's."""
    created_at: datetime
    reviewed_at: datetime | None


class PastPage(WireModel):
    count: int | None
    """On the first page, how many there are on all of them."""
    erased: int | None = None
    """On the first page, how many more there would be, had they not been erased."""
    items: list[PastRequest]
    next_cursor: str | None


def action_taken(status: ReviewStatus, resolution: Resolution | None) -> Action:
    if resolution is not Resolution.POLICY:
        return "review"
    return "allow" if status is ReviewStatus.APPROVED else "deny"


UNREVIEWED = Handling(action="allow", policy=None, stages=[])


def as_request(call: PastCall) -> PastRequest:
    """A call that had no review, as if it had been allowed."""
    has_failed = call.status is OperationStatus.FAILED
    never_ran = not call.was_dispatched and (has_failed or call.status is OperationStatus.CANCELLED)
    return PastRequest(
        node_exec_id=call.operation_id,
        node_id=call.tool_name,
        user_id=call.user_id,
        graph_id=CHAT,
        graph_exec_id=call.session_id,
        agent=call.agent,
        kind="call",
        original_payload=call.arguments,
        edited_payload=None,
        edit_schema=call.parameters,
        facts=None,
        handling=UNREVIEWED,
        status=ReviewStatus.APPROVED,
        outcome="cancelled" if never_ran else "failed" if has_failed else None,
        created_at=call.created_at,
        reviewed_at=call.created_at,
    )
