"""What today's file does to a review that waits under an older one. It never approves."""

from typing import Literal, get_args

from handrail.models import AuditEvent
from handrail.models.base import WireModel
from handrail_review.policies.policies import Policies
from handrail_review.policies.totals import TotalValues, as_json, from_json
from handrail_review.reviews.denial import end_as_denied, still_under
from handrail_review.reviews.missing_facts import denial_rests_on_facts
from handrail_review.reviews.review import Review

Effect = Literal["moved", "rejected", "kept"]
EFFECTS: tuple[Effect, ...] = get_args(Effect)


class Applied(WireModel):
    node_exec_id: str
    node_id: str
    effect: Effect
    previous_policy: str | None
    policy: str | None
    """The one that it now waits under, or that rejected it."""
    voided_votes: int


class AppliedPage(WireModel):
    outdated: int
    """How many reviews waited under an older policy as this request began."""
    items: list[Applied]
    next_cursor: str | None


def is_outdated(review: Review, policies: Policies) -> bool:
    return review.is_waiting and policies.outdate(review.terms.ranking, review.node_id)


def apply_file(review: Review, policies: Policies, lacking: TotalValues, actor: str) -> Applied:
    """Judge an outdated review again. `lacking` are the totals that it has no value for.

    It keeps its values of the others, since today's sums include later requests.
    """
    own, voters = review.terms, [vote.user_id for vote in review.votes]
    totals = {**from_json(review.totals), **lacking}
    verdict = review.rule_in(policies)(review.subject().with_totals(totals))
    effect: Effect = "kept"
    if unchanged := still_under(own, verdict, policies):
        review.terms, review.is_changed = unchanged, True
    elif verdict.action == "deny":
        # A look-up that failed ends nothing. A vote looks the facts up again.
        if not (review.lacks_facts and denial_rests_on_facts(policies, review.node_id, verdict)):
            effect, review.totals = "rejected", as_json(totals) or None
            end_as_denied(review, policies, verdict, actor)
    elif verdict.action == "review" and verdict.terms.policy:
        effect, review.totals, review.votes = "moved", as_json(totals) or None, []
        review.place_under(verdict.terms)
        review.record(
            AuditEvent.MOVED,
            actor,
            previous_policy=own.policy,
            voided_votes=voters,
            quorum=review.terms.quorum,
            reviewers=review.panel,
            expires_at=review.expires_at,
            **review.evidence,
        )
    elif own.policy is None and verdict.action == "review":
        review.terms, review.is_changed = verdict.terms, True  # Its owner still answers.
    return Applied(
        node_exec_id=review.node_exec_id,
        node_id=review.node_id,
        effect=effect,
        previous_policy=own.policy,
        policy=review.terms.policy,
        voided_votes=len(voters) if effect == "moved" else 0,
    )
