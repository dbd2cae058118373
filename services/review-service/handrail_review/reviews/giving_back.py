"""When an approved amount leaves its totals again. An agent's own word is never enough."""

from dataclasses import replace

from handrail.models import AuditEvent, OutcomeStatus
from handrail_review.audit.records import SYSTEM
from handrail_review.policies.policies import Policies
from handrail_review.policies.totals import Amount, as_json
from handrail_review.reviews.review import Review

_CAME_TO_NOTHING = (OutcomeStatus.FAILED, OutcomeStatus.CANCELLED)


def square_totals(review: Review, policies: Policies, never_dispatched: bool = False) -> None:
    """Give its amounts back, or count them again, after a report or a settlement."""
    if not (review.amounts and review.is_changed and review.outcome):
        return
    if review.late_report:
        if review.late_report.status is OutcomeStatus.SUCCEEDED:
            _count_again(review, policies)
    elif review.is_a_tools and never_dispatched and review.outcome.status in _CAME_TO_NOTHING:
        _give_back(review, policies, {total.name for total in policies.totals})
    elif review.outcome.status is OutcomeStatus.FAILED and (review.is_a_tools or review.settled_by):
        _give_back(review, policies, {t.name for t in policies.totals if not t.count_failed})


def _give_back(review: Review, policies: Policies, totals: set[str]) -> None:
    """Even amounts whose period is over, since the file may yet give their total a longer one."""
    held = (each for each in review.amounts if each.amount > 0 and not each.is_given_back)
    review.giving_back = tuple(each for each in held if each.total in totals)
    review.spans = policies.spans
    _note(review, review.giving_back, AuditEvent.GIVEN_BACK)


def _count_again(review: Review, policies: Policies) -> None:
    """An admin took it to have failed, and its agent now says that it did happen."""
    assert review.reviewed_at
    current = {
        n for n, span in policies.spans.items() if span.start(review.now) <= review.reviewed_at
    }
    review.counting_again = tuple(
        a for a in review.amounts if a.is_given_back and a.total in current
    )
    _note(review, review.counting_again, AuditEvent.RECOUNTED)


def _note(review: Review, moved: tuple[Amount, ...], event: AuditEvent) -> None:
    if moved:
        review.amounts = tuple(
            replace(each, is_given_back=not each.is_given_back) if each in moved else each
            for each in review.amounts
        )
        amounts = {each.total: each.amount if each.is_counted else None for each in moved}
        review.record(event, SYSTEM, amounts=as_json(amounts))
