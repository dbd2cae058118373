"""Noting that no runner has a waiting call's tool as it was, or that one has it again."""

from handrail.models import AuditEvent
from handrail_review.audit.records import SERVICE
from handrail_review.reviews import refusals
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage.store import ReviewStore
from handrail_service.identity.callers import Caller
from handrail_service.storage.writer import again_on_conflict


@again_on_conflict
async def note_tool(store: ReviewStore, caller: Caller, review_id: str, changed: bool) -> Review:
    """Votes stay, since they count again if the tool is put back."""
    (review,) = await store.load_for(caller, [review_id])
    if not review.is_a_tools:
        raise refusals.not_a_tools(review_id)
    if review.is_waiting and changed != bool(review.tool_changed_at):
        review.tool_changed_at = review.now if changed else None
        review.record(AuditEvent.TOOL_CHANGED if changed else AuditEvent.TOOL_RESTORED, SERVICE)
        await store.save(review)
    return review
