"""What a change of a review writes, and the order in which a transaction writes it."""

from collections.abc import Iterator, Sequence

from handrail_review.agents.storage import stops
from handrail_review.audit import storage as audit
from handrail_review.marks import storage as marks
from handrail_review.policies.policies import Policies
from handrail_review.reviews.change import Change
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage import grants, reviews, saving
from handrail_review.schema import outbox
from handrail_service.storage.writer import Statement, Write

_LOCK = Statement(
    f"SELECT FROM {reviews.table} WHERE node_exec_id = :id FOR NO KEY UPDATE", lock_order=("id",)
)

STATEMENTS = (
    _LOCK,
    saving.SAVE,
    grants.SPEND,
    grants.INSERT,
    stops.INSERT,
    marks.SET,
    audit.APPEND,
    audit.APPEND_ONCE,
    outbox.insert,
)


def locks_for(changed: Sequence[Review]) -> list[Write]:
    """Saving a review locks its run's count, so of several reviews all are locked beforehand."""
    return [Write(_LOCK, {"id": each.node_exec_id}) for each in changed if len(changed) > 1]


def writes_of(change: Change) -> Iterator[Write]:
    review = change.review
    yield saving.save(change)
    yield from (grants.add(grant, review) for grant in review.grants_made)
    if review.grant_id and review.version == 0:
        yield grants.spend(review.grant_id)


def mark_writes_of(change: Change, policies: Policies) -> Iterator[Write]:
    """The marks that an approval sets. A tool call's are set by its runner, at dispatch."""
    review = change.review
    if policies.marks and change.lets_its_requester_act and not review.is_a_tools:
        call = review.agent, review.user_id, review.graph_exec_id, review.node_id
        yield from marks.to_set(policies.marks_set_by(review.node_id), *call, review.node_exec_id)
