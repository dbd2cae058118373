"""What came of an approved action: its agent's reports, and an admin's finding."""

from handrail.errors import ApiError
from handrail.models import AuditEvent, OutcomeReport, OutcomeStatus, ReviewStatus, Settlement
from handrail_review.audit.records import SERVICE, user
from handrail_review.reviews import refusals
from handrail_review.reviews.ballots import ReportedOutcome
from handrail_review.reviews.review import Review

_PROGRESS = {OutcomeStatus.DISPATCHED: 0, OutcomeStatus.UNKNOWN: 1}
_FINAL = 2


def take_report(review: Review, report: OutcomeReport) -> None:
    """An outcome moves from dispatched to final, and from unknown to what really happened."""
    if review.status is not ReviewStatus.APPROVED:
        raise refusals.not_approved(review.node_exec_id, review.status)
    if report.settled_by:
        _take_runners_settlement(review, report, report.settled_by)
        return
    if review.is_erased:
        report = OutcomeReport(status=report.status)
    known = review.late_report or review.outcome
    if known and (report.status is known.status or _progress(report) < _progress(known)):
        return  # A repeat, perhaps overtaken on the way.
    outcome = ReportedOutcome(status=report.status, message=report.message, reported_at=review.now)
    details = {"status": report.status, "message": report.message, "ran": report.digest}
    if known is None or _progress(known) < _FINAL:
        review.outcome = outcome
        review.awaits_report = report.status is OutcomeStatus.DISPATCHED and review.is_an_own_action
        review.record(AuditEvent.OUTCOME, SERVICE, **details)
    elif review.settled_by and not review.late_report:
        review.late_report = outcome
        review.record(AuditEvent.LATE_REPORT, SERVICE, **details, settled_as=known.status)
    else:
        raise refusals.outcome_conflict(review.node_exec_id, known.status)


def dispatch_with_claim(review: Review, claim: str | None) -> None:
    """Whoever holds the approval of their own action starts it at once."""
    holds_it = claim is not None and claim == review.claim and review.is_an_own_action
    if holds_it and review.status is ReviewStatus.APPROVED and review.outcome is None:
        take_report(review, OutcomeReport(status=OutcomeStatus.DISPATCHED, digest=review.digest))


def settle(review: Review, finding: Settlement, admin: str) -> None:
    if review.is_a_tools:
        advice = "settle its operation, with `handrail tools settle`"
        raise ApiError(409, "not_an_action", f"Review {review.node_exec_id} is a tool's; {advice}")
    status = OutcomeStatus(finding.status)
    known, said = review.outcome, _in_words(review, admin, finding.message)
    if known and (review.settled_by, known.status, known.message) == (admin, status, said):
        return  # The same request again, whose answer was lost.
    if not review.outcome_unknown:
        detail = f"Only an unknown outcome can be settled; {_why_not_unknown(review)}"
        raise ApiError(409, "not_unknown", detail)
    _record_finding(review, status, admin, finding.message)


def _take_runners_settlement(review: Review, report: OutcomeReport, admin: str) -> None:
    """The runner has settled the call already, and tells its review at least once."""
    if not review.is_a_tools:
        raise ApiError(403, "forbidden", "Only the tool runner may send `settled_by`")
    known = review.outcome
    if known is None or _progress(known) < _FINAL:
        _record_finding(review, report.status, admin, report.message)
    elif known.status is not report.status:
        raise refusals.outcome_conflict(review.node_exec_id, known.status)


def _record_finding(review: Review, status: OutcomeStatus, admin: str, note: str | None) -> None:
    said = _in_words(review, admin, note)
    review.outcome = ReportedOutcome(status=status, message=said, reported_at=review.now)
    review.settled_by, review.awaits_report = admin, False
    review.record(AuditEvent.SETTLED, user(admin), status=status, message=note)


def _in_words(review: Review, admin: str, note: str | None) -> str | None:
    return None if review.is_erased else f"Settled by {admin}" + (f": {note}" if note else "")


def _progress(outcome: OutcomeReport | ReportedOutcome) -> int:
    return _PROGRESS.get(outcome.status, _FINAL)


def _why_not_unknown(review: Review) -> str:
    if review.awaits_report:
        return "its agent began under 15 minutes ago, and may still report"
    if review.outcome is None:
        return "none has been reported"
    settled = f", as {review.settled_by} has already settled it" if review.settled_by else ""
    return f"this one is {review.outcome.status}{settled}"
