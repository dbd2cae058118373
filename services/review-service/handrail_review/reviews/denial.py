"""When today's file denies a review that waits under an older one."""

from handrail.models import Resolution
from handrail_review.policies.policies import Policies, Verdict
from handrail_review.policies.terms import Terms
from handrail_review.reviews.ballots import Ruling
from handrail_review.reviews.review import Review


def denies(policies: Policies, own: Terms, verdict: Verdict) -> bool:
    """Whether today's verdict ends a review that waits under these terms."""
    return verdict.action == "deny" and still_under(own, verdict, policies) is None


def end_as_denied(review: Review, verdict: Verdict, actor: str) -> None:
    # The rest of its terms still say who may see its votes, facts and totals.
    review.terms = review.terms.model_copy(update={"policy": verdict.terms.policy})
    review.end(Ruling(Resolution.POLICY, approved=False, actor=actor))


def still_under(own: Terms, verdict: Verdict, policies: Policies) -> Terms | None:
    """Today's terms of a review's own policy, if that is unchanged and still holds for it."""
    unchanged = policies.unchanged(own)
    return unchanged if unchanged and not _overrules(verdict, unchanged, policies) else None


def _overrules(verdict: Verdict, own: Terms, policies: Policies) -> bool:
    """Whether `verdict` takes a review away from its own policy, though that is unchanged.

    Only a denial or a higher policy does. A lower one, or none, can only be the result of an edit,
    and an edit never lightens a review.
    """
    if (met := verdict.terms.policy) is None or verdict.action == "allow":
        return False
    names = [policy.name for policy in policies.all]
    return verdict.action == "deny" or names.index(met) < names.index(str(own.policy))
