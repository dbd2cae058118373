"""What cannot be decided while a look-up of facts has failed.

Failing closed is enough to send a request to people. It is no ground for a denial, which is final,
and an approval must wait for facts that say where its amount counts.
"""

from typing import Any

from handrail_review.policies.policies import Policies, Verdict
from handrail_review.reviews import refusals
from handrail_review.reviews.review import Review
from handrail_service.identity.agents import matches


def totals_on_facts(policies: Policies, node_id: str) -> set[str]:
    return {t.name for t in policies.totals if t.reads_facts and matches(node_id, t.nodes)}


def denial_rests_on_facts(policies: Policies, node_id: str, verdict: Verdict) -> bool:
    """Whether facts could change it, through the policy that denies or through one above it."""
    if verdict.action != "deny":
        return False
    totals = totals_on_facts(policies, node_id)
    tried = policies.tried_for(node_id, verdict)
    return any(policy.reads_facts or policy.totals_named & totals for policy in tried)


def cannot_be_counted(review: Review, policies: Policies) -> bool:
    return review.lacks_facts and bool(totals_on_facts(policies, review.node_id))


def check_new_verdict(review: Review, policies: Policies, verdict: Verdict) -> None:
    """Refuse a request, and store nothing, so that its id can be used again with facts."""
    is_unfair = review.lacks_facts and denial_rests_on_facts(policies, review.node_id, verdict)
    if is_unfair or (verdict.action == "allow" and cannot_be_counted(review, policies)):
        raise refusals.request_lacks_facts(review.node_id)


def check_edit(
    review: Review, facts: dict[str, Any] | None, policies: Policies, verdict: Verdict
) -> None:
    """Refuse to approve an edit that has none of the facts it needs, or only the old payload's."""
    review_id, node_id = review.node_exec_id, review.node_id
    if not review.has_facts:
        return
    if facts is None:
        if totals_on_facts(policies, node_id) or denial_rests_on_facts(policies, node_id, verdict):
            raise refusals.approval_lacks_facts(review_id, "the edit has none")
    elif not review.is_a_tools:
        for total in policies.totals:
            if total.sums_facts and matches(node_id, total.nodes):
                raise refusals.edit_cannot_be_counted(review_id, total.name)
