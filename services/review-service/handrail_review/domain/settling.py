"""An admin's finding on an action whose outcome its agent reported as unknown."""

from handrail.errors import ApiError
from handrail.models import AuditEvent, OutcomeStatus, Settlement
from handrail_review.domain.audit.records import user
from handrail_review.domain.ballots import ReportedOutcome
from handrail_review.domain.review import Review


def settle(review: Review, finding: Settlement, admin: str) -> None:
    known, status = review.outcome, OutcomeStatus(finding.status)
    if review.is_a_tools:
        advice = "settle its operation, with `handrail tools settle`"
        raise ApiError(409, "not_an_action", f"Review {review.node_exec_id} is a tool's; {advice}")
    note = None if review.is_erased else finding.message
    # In the words of a tool's review, whose outcome says this when its operation is settled.
    said = None if review.is_erased else f"Settled by {admin}" + (f": {note}" if note else "")
    if known and (known.status, known.message) == (status, said):
        return
    if known is None or known.status is not OutcomeStatus.UNKNOWN:
        state = f"this one is {known.status}" if known else "none has been reported"
        raise ApiError(409, "not_unknown", f"Only an unknown outcome can be settled; {state}")
    review.outcome = ReportedOutcome(status=status, message=said, reported_at=review.now)
    # Released clients are shown only the first.
    review.record(AuditEvent.OUTCOME, user(admin), status=status, message=said, ran=None)
    review.record(AuditEvent.SETTLED, user(admin), status=status, message=note)
