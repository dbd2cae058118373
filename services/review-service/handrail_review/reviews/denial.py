"""Why a request is denied, and when today's file denies a review that waits under an older one."""

from decimal import Decimal

from handrail.models import Resolution
from handrail_review.policies.condition import Subject
from handrail_review.policies.policies import Policies, Verdict
from handrail_review.policies.terms import Terms
from handrail_review.reviews.ballots import Ruling
from handrail_review.reviews.review import Judge, Review


def denies(policies: Policies, own: Terms, verdict: Verdict) -> bool:
    """Whether today's verdict ends a review that waits under these terms."""
    return verdict.action == "deny" and still_under(own, verdict, policies) is None


def end_as_denied(review: Review, policies: Policies, verdict: Verdict, actor: str) -> None:
    # The rest of its terms still say who may see its votes, facts and totals.
    review.terms = review.terms.model_copy(update={"policy": verdict.terms.policy})
    subject, rule = review.subject(), review.rule_in(policies)
    why = unknown_total_behind(lambda totals: rule(subject.with_totals(totals)), subject, policies)
    review.end(Ruling(Resolution.POLICY, approved=False, actor=actor, message=why))


def unknown_total_behind(judge: Judge, subject: Subject, policies: Policies) -> str | None:
    """A sentence, if this denial would be lifted were its totals known, and as low as they can be.

    The requester reads it, so it holds no amount, and nothing of the other request.
    """
    known = dict(subject.totals)
    for name in [name for name, value in known.items() if value is None]:
        alone = policies.alone_in_totals(subject).get(name)
        known[name] = alone or Decimal(0)
        if judge(known).action != "deny":
            whose = "this request" if alone is None else "an earlier approval"
            return f"The total {name} is unknown, as {whose} could not be counted in it"
    return None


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
