"""Counting a person's ballot. One that is refused raises, and changes nothing."""

from handrail.models import ActionItem, AuditEvent, Resolution, ReviewStatus
from handrail_review.audit.records import user
from handrail_review.person import Person
from handrail_review.policies.terms import Terms
from handrail_review.reviews import editing, refusals
from handrail_review.reviews.ballots import Ballot, CastVote, Findings, Ruling
from handrail_review.reviews.grant import LONGEST_GRANT, grants_for
from handrail_review.reviews.places import givers_of, may_approve, place_for
from handrail_review.reviews.review import Review

_CANCELLERS = {
    "requester": "its requester",
    "owner": "its owner",
    "stop": "a stop",
    "erasure": "an erasure",
    None: "a withdrawal",
}


def count(review: Review, ballot: Ballot) -> None:
    voter, item = ballot.voter, ballot.item
    review.catch_up()
    is_edit = review.is_edit(item.reviewed_data)
    if not is_edit and _is_repeat(review, voter, item):
        return
    findings = ballot.findings or Findings(facts=review.facts)
    terms = _admit(review, ballot, findings if is_edit else None)
    place = place_for(review, voter, item.approved) or voter
    if place is not voter:  # A deputy may go on reading what they had a hand in.
        review.invite((f"user:{voter.user_id}",))
    if is_edit:
        editing.apply_edit(review, ballot, findings, terms, place)
    if not item.approved:
        review.revise = item.revise
        _cast(review, ballot, place)
        review.end(Ruling(Resolution.REVIEWER, False, user(voter.user_id), item.message))
    elif still := place_for(review, voter, True):  # An edit can take it out of its editor's hands.
        _approve(review, ballot, still)


def check_may_vote(review: Review, voter: Person, approves: bool) -> None:
    # Whoever repeats a vote of an earlier stage is told how the review has ended since.
    has_had_their_say = not review.is_waiting and review.has_voted(voter)
    if place_for(review, voter, approves) is None and not has_had_their_say:
        if approves and (giver := next(filter(review.has_voted, givers_of(review, voter)), None)):
            raise refusals.not_yours(review.node_exec_id, f"decide; {giver.user_id} has a vote")
        raise refusals.not_yours(review.node_exec_id, f"decide{_rule(review)}")
    if not review.is_waiting:
        decider, other_data = _decider(review), _agrees(review, approves)
        raise refusals.already_processed(review.node_exec_id, review.status, decider, other_data)
    if approves and review.tool_changed_at:
        raise refusals.tool_changed(review.node_exec_id, review.node_id)


def _admit(review: Review, ballot: Ballot, edit: Findings | None) -> Terms:
    """Refuse a ballot, or return the terms that it is counted under."""
    item, terms = ballot.item, review.terms
    check_may_vote(review, ballot.voter, item.approved)
    if edit:
        editing.check_editable(review, item.reviewed_data, item.approved)
        terms = editing.terms_after(
            review, item.reviewed_data, edit, ballot.policies, item.approved
        )
    if not item.approved:
        return review.terms
    if review.is_question and item.reviewed_data is None:
        raise refusals.needs_answer(review.node_exec_id)
    if (item.auto_approve_future or item.grant) and (why := _no_grant(review, ballot, terms)):
        raise refusals.grant_refused(review.node_exec_id, why)
    needs_digest = review.terms.quorum > 1 or review.edited_by is not None
    if item.digest != review.digest and (item.digest is not None or needs_digest):
        raise refusals.stale(review.node_exec_id, has_digest=item.digest is not None)
    return terms


def _cast(review: Review, ballot: Ballot, place: Person) -> None:
    """`place` is the voter, or the giver for whom they stand in."""
    voter, item = ballot.voter, ballot.item
    giver = None if place is voter else place
    asked = review.panel if item.approved else review.asked_so_far
    details: dict[str, object] = {
        "approved": item.approved,
        "message": item.message,
        "as": sorted(place.principals.intersection(asked)) or ["owner"],
    }
    if review.terms.stages:
        details["stage"] = review.stage
    rare = {"on_behalf_of": giver and giver.user_id, "via": ballot.via, "revise": item.revise}
    details |= {name: value for name, value in rare.items() if value}
    cast = CastVote(
        name=voter.name,
        user_id=voter.user_id,
        approved=item.approved,
        message=item.message,
        digest=review.digest,
        voted_at=review.now,
        on_behalf_of=giver.user_id if giver else None,
        on_behalf_of_name=giver.name if giver else None,
        via=ballot.via,
    )
    # Keep the voter's approval of an earlier stage, or the review would seem never to have passed
    # it.
    stands = review.approved_earlier(voter)
    review.votes = [*(vote for vote in review.votes if stands or not vote.is_by(voter)), cast]
    review.record(AuditEvent.VOTED, user(voter.user_id), **details)


def _approve(review: Review, ballot: Ballot, place: Person) -> None:
    voter, item = ballot.voter, ballot.item
    stage, actor = review.stage, user(voter.user_id)
    _cast(review, ballot, place)
    if review.stage > stage:
        review.begin_stage()
    if review.approvals < review.terms.quorum:
        return
    review.grants_made = grants_for(
        item,
        review.graph_exec_id,
        review.now,
        user_id=review.user_id,
        graph_id=review.graph_id,
        agent=review.agent,
        node_id=review.node_id,
        node_exec_id=review.node_exec_id,
        policy=review.terms.policy,
        granted_by=voter.user_id,
    )
    if review.grants_made:
        review.giver_groups = _groups_needed(review, voter)
    for grant in review.grants_made:
        bounds = grant.model_dump(include={"graph_exec_id", "when", "max_uses", "expires_at"})
        review.record(AuditEvent.GRANT_CREATED, actor, grant_id=grant.id, **bounds)
    # The editor's own vote may not count, but their note says why the payload is as it is.
    notes = [edit.message for edit in review.edits[-1:]] + [vote.message for vote in review.votes]
    message = next(filter(None, reversed(notes)), None)
    review.end(Ruling(Resolution.REVIEWER, True, actor, message))


def _groups_needed(review: Review, voter: Person) -> list[str]:
    """Those that let a person decide; none if they could without any."""
    if may_approve(review, Person(voter.user_id)):
        return []
    return sorted(group for group in voter.groups if f"group:{group}" in review.panel)


def _is_repeat(review: Review, voter: Person, item: ActionItem) -> bool:
    """Whether a ballot with no edit only repeats an earlier vote, or agrees with the decision."""
    if not (review.is_waiting or item.approved) and item.revise != review.revise:
        return False  # To send back and to reject are different answers.
    sends_data = item.reviewed_data is not None
    if any(vote.is_by(voter) and vote.approved == item.approved for vote in review.votes):
        return review.is_waiting or _agrees(review, item.approved)
    if place_for(review, voter, item.approved) is None:
        # An edit that took the review out of its editor's hands may still be sent twice.
        return item.approved and sends_data and voter.user_id == review.edited_by
    saw_this = sends_data or (item.digest or review.original_digest) == review.digest
    return _agrees(review, item.approved) and (saw_this or not item.approved)


def _no_grant(review: Review, ballot: Ballot, terms: Terms) -> str | None:
    voter, bounds = ballot.voter, ballot.item.grant
    if bounds and bounds.expires_in > LONGEST_GRANT.total_seconds():
        return f"one lasts at most {LONGEST_GRANT.days} days"
    if review.is_question:
        return "each question is answered anew"
    if place_for(review, voter, approves=True) is not voter:
        return "a deputy gives none"
    if terms.quorum > 1:
        return f"policy {terms.policy} needs a quorum of {terms.quorum}"
    if not terms.allow_grants:
        return f"policy {terms.policy} does not set allow_grants"
    if terms != review.terms and not terms.admit(voter, review.user_id, terms.steps[0].reviewers):
        return f"the edit moves it to policy {terms.policy}, under which you do not decide"
    return None


def _agrees(review: Review, approved: bool) -> bool:
    return review.status is (ReviewStatus.APPROVED if approved else ReviewStatus.REJECTED)


def _rule(review: Review) -> str:
    terms = review.terms
    if terms.policy is None:
        return "; only its owner may"
    at_stage = f" at stage {review.stage} of {len(terms.stages)}" if terms.stages else ""
    return f"{at_stage} under policy {terms.policy}"


def _decider(review: Review) -> str:
    match review.resolution:
        case Resolution.REVIEWER:
            return ", ".join(v.user_id for v in review.votes if _agrees(review, v.approved))
        case Resolution.POLICY:
            return f"policy {review.terms.policy}" if review.terms.policy else "policy"
        case Resolution.GRANT:
            return "a grant"
        case Resolution.EXPIRED:
            return "its deadline (expired)"
        case _:
            return f"{_CANCELLERS[review.cancelled_by]} (cancelled)"
