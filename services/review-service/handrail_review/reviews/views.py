"""Reviews and grants as a caller may see them."""

from dataclasses import fields
from operator import attrgetter
from typing import Any

from handrail import models
from handrail.models import Resolution, ReviewStatus
from handrail_review.person import READS_ALL, one_person, person
from handrail_review.policies.terms import Terms
from handrail_review.reviews.grant import GrantDetail, Standing, state_of
from handrail_review.reviews.places import givers_of, is_visible_to, may_reject, place_for
from handrail_review.reviews.review import Review
from handrail_review.reviews.wording import link_to
from handrail_service.identity.agents import reaches
from handrail_service.identity.callers import Caller, Kind

AN_ADMIN = Caller(Kind.ADMIN)
_AS_STORED = [each.name for each in fields(Review) if each.name in models.Review.model_fields]
_as_stored = attrgetter(*_AS_STORED)
_NAMELESS = dict.fromkeys(("user_id", "name"))
_NO_VOTER = _NAMELESS | dict.fromkeys(("on_behalf_of", "on_behalf_of_name"))


def may_read(review: Review, caller: Caller) -> bool:
    if caller.key:
        connection = review.connection.name if review.connection else None
        return reaches(caller.key, review.agent, review.user_id, review.node_id, connection)
    return caller.kind in READS_ALL or is_visible_to(review, person(caller))


def show(review: Review, caller: Caller = AN_ADMIN) -> models.Review:
    return models.Review.model_validate(shown(review, caller))


def shown(review: Review, caller: Caller) -> dict[str, Any]:
    """`models.Review` as plain data, which the busiest routes send without building the model."""
    who = None if caller.user_id is None else person(caller)
    place = place_for(review, who, approves=True) if who and caller.may_decide else None
    sees_all = sees_evidence(review, caller)
    is_owner = who is not None and one_person(who.user_id) == one_person(review.user_id)
    hides_voters = (
        is_owner and not (who and may_reject(review, who)) and caller.kind not in Kind.OVERSEER
    )
    # An agent may be in the hands of its run's owner, and needs no names.
    hides_voters |= caller.key is not None
    terms, outcome, connection = review.terms, review.outcome, review.connection
    may_grant = terms.allow_grants and terms.quorum == 1 and not review.is_question
    return dict(zip(_AS_STORED, _as_stored(review), strict=True)) | {
        "payload": review.payload,
        "was_edited": None if review.is_waiting else review.was_edited,
        "erased": review.is_erased,
        "policy": terms.policy,
        "quorum": terms.quorum,
        "votes": [vars(vote) | (_NO_VOTER if hides_voters else {}) for vote in review.votes],
        "edits": [vars(edit) | (_NAMELESS if hides_voters else {}) for edit in review.edits],
        "outcome": outcome and vars(outcome),
        "outcome_unknown": review.outcome_unknown,
        "late_report": review.late_report and vars(review.late_report),
        "stage": review.stage,
        "stages": [
            {"reviewers": step.reviewers if sees_all else (), "quorum": step.quorum}
            for step in terms.steps
        ],
        "facts": review.facts if sees_all else None,
        "totals": (review.totals or {}) if sees_all else None,
        "marks": [dict(mark) for mark in review.marks] if sees_all else None,
        "connection": connection and dict(connection) | ({"account": None} if caller.key else {}),
        "may_decide": place is not None,
        "stands_in_for": place.user_id if place and place is not who else None,
        "may_grant": place is not None and place is who and may_grant,
    }


def sees_evidence(review: Review, caller: Caller) -> bool:
    """Facts, totals and marks tell of other people's requests, so the requester never sees them."""
    if caller.may_decide and givers_of(review, person(caller)):
        return True
    return oversees_or_reviews(
        caller, review.terms, review.user_id, review.audience, review.resolution
    )


def oversees_or_reviews(
    caller: Caller, terms: Terms, owner: str, audience: list[str], resolution: str | None
) -> bool:
    if caller.kind in Kind.OVERSEER:
        return True
    # A token that cannot decide may be in an agent's hands. What a policy decided had no reviewers.
    if not caller.may_decide or resolution == Resolution.POLICY:
        return False
    return terms.admit(person(caller), owner, tuple(audience))


def show_grant(grant: models.Grant, caller: Caller) -> models.Grant:
    # The giver was a voter, and an owner is not told voters' names.
    if caller.kind in Kind.OVERSEER or caller.user_id == grant.granted_by:
        return grant
    return grant.model_copy(update={"granted_by": None})


def show_grant_in_detail(
    grant: models.Grant, standing: Standing, origin: Review, caller: Caller
) -> GrantDetail:
    """Whoever is told who approved the review that made it is told who gave it."""
    names = {vote.user_id: vote.name for vote in show(origin, caller).votes if vote.user_id}
    seen = grant if grant.granted_by in names else show_grant(grant, caller)
    return GrantDetail(
        **dict(seen),
        granted_by_name=names.get(grant.granted_by or ""),
        state=state_of(grant, standing),
        others_in_force=standing.others_in_force,
    )


def answer(review: Review, caller: Caller, claim: str | None, public_url: str) -> dict[str, Any]:
    """What the requester is told: a `models.ReviewAnswer`."""
    return {
        "review": shown(review, caller),
        "decision": None if review.is_waiting else _decision(review),
        "first_use": claim is not None and claim == review.claim,
        "review_url": link_to(public_url, review.node_exec_id),
    }


def _decision(review: Review) -> dict[str, Any]:
    return {
        "should_proceed": review.status is ReviewStatus.APPROVED,
        "message": _explanation(review),
        "review_result": {
            "data": review.payload,
            "status": review.status,
            "message": review.review_message or "",
            "processed": review.processed,
            "node_exec_id": review.node_exec_id,
        },
    }


def _explanation(review: Review) -> str:
    """A policy's message only adds to its name. Anyone else's stands alone."""
    if review.review_message and review.resolution is Resolution.POLICY:
        return f"{_ending(review)}. {review.review_message}"
    return review.review_message or _ending(review)


def _ending(review: Review) -> str:
    ending = f"Execution {review.status.lower()}"
    if review.resolution is Resolution.EXPIRED:
        return f"{ending}: the review expired"
    if review.resolution is not Resolution.POLICY:
        return f"{ending} by {review.resolution}"
    if review.terms.policy is None:
        return f"{ending}: no policy matches this request, though policies name {review.node_id}"
    return f"{ending} by policy {review.terms.policy}"
