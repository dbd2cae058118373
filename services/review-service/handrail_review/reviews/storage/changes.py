"""What a change of a review writes, and the order in which a transaction writes it."""

from collections.abc import Iterator

from handrail_review.agents.storage import keys, stops
from handrail_review.audit import storage as audit
from handrail_review.marks import storage as marks
from handrail_review.policies.policies import Policies
from handrail_review.reviews.change import Change
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage import grants, lists, reviews, search
from handrail_review.reviews.storage import waiting_counts as runs
from handrail_review.schema import outbox
from handrail_service.storage.writer import Statement, Write

WAKEUP_CHANNEL = "handrail_review"

# Wakes held requests. A `REVIEW` event that is still unsent would show a pause that is over.
_END_PAUSE = Statement(f"""
    WITH withdrawn AS (
        DELETE FROM {outbox.table}
        WHERE id = (SELECT id FROM {outbox.table} WHERE subject = :id FOR UPDATE SKIP LOCKED)
    ) SELECT pg_notify('{WAKEUP_CHANNEL}', :id) WHERE :is_watched
""")

STATEMENTS = (
    reviews.INSERT,
    reviews.UPDATE,
    grants.SPEND,
    grants.REVOKE,
    grants.INSERT,
    keys.INSERT,
    keys.REVOKE,
    stops.INSERT,
    stops.LIFT,
    lists.LIST_FOR,
    search.NOTE,
    runs.COUNT,
    marks.SET,
    audit.APPEND,
    audit.APPEND_ONCE,
    _END_PAUSE,
    outbox.insert,
)


def writes_of(change: Change) -> Iterator[Write]:
    review = change.review
    yield reviews.write(review)
    yield from audit.append(change.records)
    yield from outbox.add(change.messages)
    yield from (grants.add(grant, review) for grant in review.grants_made)
    if review.grant_id and review.version == 0:
        yield grants.spend(review.grant_id)
    if change.news:
        yield from lists.list_for_audience(review)
    if change.news not in (None, "outcome"):
        yield search.note_change(review.node_exec_id)
    if change.starts_wait:
        yield runs.count(review, +1)
    if change.ends_wait:
        yield runs.count(review, -1, then=lambda waiting: outbox.add(change.resumes(waiting)))
        yield Write(_END_PAUSE, {"id": review.node_exec_id, "is_watched": review.watched})


def mark_writes_of(review: Review, policies: Policies) -> Iterator[Write]:
    """The marks that an approval sets. A tool call's are set by its runner, at dispatch."""
    if policies.marks and review.lets_its_requester_act and not review.is_a_tools:
        call = review.agent, review.user_id, review.graph_exec_id, review.node_id
        yield from marks.to_set(policies.marks_set_by(review.node_id), *call, review.node_exec_id)
