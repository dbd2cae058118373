"""How a request becomes a review."""

from dataclasses import fields, replace
from datetime import datetime

from handrail import jsontext
from handrail.errors import ApiError
from handrail.models import AuditEvent, Grant, Resolution, ReviewRequest
from handrail_review.audit.records import SERVICE, SYSTEM
from handrail_review.policies.policies import Policies, Verdict
from handrail_review.policies.totals import Tally, TotalValues, in_no_account
from handrail_review.reviews import counting, missing_facts, refusals
from handrail_review.reviews.ballots import Ruling, withdrawal
from handrail_review.reviews.denial import end_as_denied
from handrail_review.reviews.review import Review
from handrail_service.identity.agents import (
    TOOL_RUNNER_QUEUE,
    agent_for,
    agent_of_graph,
    check_scope,
)
from handrail_service.identity.callers import Caller

_AS_REQUESTED = {each.name for each in fields(Review)} & ReviewRequest.model_fields.keys()
# A claim counts only once there is a decision to claim, and `revises` only once it is checked.
_AS_REQUESTED -= {"claim", "revises"}
_SERVICE_KEY_ONLY = (
    "facts",
    "needs_person",
    "repeat_of",
    "withdrawn",
    "connection",
    "tool_fingerprint",
)
_TEXT = {"type": "string"}


def as_asked_by(caller: Caller, request: ReviewRequest) -> ReviewRequest:
    """The request with its agent filled in; or a refusal, if it is outside the caller's key."""
    if key := caller.key:
        check_scope(key, request.user_id, request.node_id, queue=request.resume_queue)
        for name in _SERVICE_KEY_ONLY:
            if getattr(request, name) != ReviewRequest.model_fields[name].default:
                raise ApiError(403, "forbidden", f"Only the service key may send `{name}`")
    agent = agent_for(caller.key, request.agent) or agent_of_graph(request.graph_id)
    if key and not request.node_exec_id.startswith(key.id_prefix):
        problem = f"A personal key's review ids must start with its id_prefix, {key.id_prefix}"
        where = ["body", "node_exec_id"]
        raise ApiError(
            422, "invalid_request", [{"type": "id_prefix", "loc": where, "msg": problem}]
        )
    asked = request.model_copy(update={"agent": agent})
    if key:
        # A key cannot give facts, so its null must not be read as a failed look-up.
        asked.model_fields_set.discard("facts")
    return asked


def draft_of(request: ReviewRequest, now: datetime) -> Review:
    """A new review that has not been judged yet."""
    digest = jsontext.digest(request.input_data)
    review = Review(
        now=now,
        **{name: getattr(request, name) for name in _AS_REQUESTED},
        instructions=request.block_name,
        original_payload=request.input_data,
        original_digest=digest,
        digest=digest,
        created_at=now,
        updated_at=now,
    )
    review.has_facts = "facts" in request.model_fields_set
    if review.is_question:
        review.editable = True
        review.edit_schema = _TEXT if request.edit_schema is None else request.edit_schema
    return review


def open_review(review: Review, request: ReviewRequest, policies: Policies, tally: Tally) -> Review:
    """Place a draft under the policy that it meets, which may decide it at once."""
    if request.require_policy and not policies.name(request.node_id):
        raise refusals.no_policy(request.node_id)
    subject, rule = review.subject(), review.rule_in(policies)

    def judge(totals: TotalValues) -> Verdict:
        return rule(subject.with_totals(totals))

    counting.count_in(review, tally, judge)
    verdict = judge(tally.values)
    is_owners = verdict.action == "review" and verdict.terms.policy is None
    if request.require_policy and review.is_question and is_owners:
        raise refusals.no_policy(request.node_id)  # Only `allow` policies met this question.
    missing_facts.check_new_verdict(review, policies, verdict)
    if review.lacks_marks and verdict.action != "review":
        # The marks are only assumed. That may send a request to people, but must not allow or deny
        # it.
        unmarked = rule(replace(subject, marks=frozenset()).with_totals(tally.values))
        if verdict.action == "allow" or unmarked != verdict:
            raise refusals.marks_not_read()
    review.place_under(verdict.terms)
    if verdict.action == "review":
        review.expire_within(request.expires_in)
    _record_request(review)
    if verdict.action == "deny":
        end_as_denied(review, policies, verdict, SYSTEM)
    elif verdict.action == "allow":
        # If it is uncounted, the file does not hold it to that total, so it leaves none in doubt.
        review.amounts = tuple(
            each if each.is_counted else in_no_account(each.total) for each in review.amounts
        )
        review.end(Ruling(Resolution.POLICY, True, SYSTEM))
    return review


def open_withdrawn(review: Review) -> Review:
    """Take up the id of a call that was cancelled first, so that no late request can use it."""
    _record_request(review)
    review.end(withdrawal("requester", SERVICE))
    return review


def _record_request(review: Review) -> None:
    review.record(
        AuditEvent.REQUESTED,
        SERVICE,
        user_id=review.user_id,
        node_id=review.node_id,
        graph_id=review.graph_id,
        graph_exec_id=review.graph_exec_id,
        instructions=review.instructions,
        payload=review.payload,
        context=review.context,
        quorum=review.terms.quorum,
        reviewers=review.panel,
        expires_at=review.expires_at,
        **({"kind": review.kind} if review.is_question else {}),
        **({"repeat_of": review.repeat_of} if review.repeat_of else {}),
        **({"revises": review.revises} if review.revises else {}),
        **({"connection": review.connection.model_dump()} if review.connection else {}),
        **review.evidence,
    )


def approve_by_grant(review: Review, grant: Grant) -> None:
    """Storing the review spends one of the grant's uses, or fails if none is left."""
    review.grant_id = grant.id
    review.record(AuditEvent.GRANT_USED, SYSTEM, grant_id=grant.id, granted_by=grant.granted_by)
    review.end(Ruling(Resolution.GRANT, True, SYSTEM))


def check_same(caller: Caller, request: ReviewRequest, review: Review) -> None:
    """An id stands for one action, so an approval can never be spent on another."""
    if caller.key and request.agent != review.agent:
        raise refusals.request_changed(review.node_exec_id, "agent")
    if caller.key and review.is_a_tools:
        raise refusals.only_the_tool_runners(review.node_exec_id)
    # Whoever guessed an operation's id must not get to choose the terms of its review.
    if request.resume_queue == TOOL_RUNNER_QUEUE and not review.is_a_tools:
        raise refusals.request_changed(review.node_exec_id, "resume_queue")
    for field in ("user_id", "graph_exec_id", "node_id", "kind"):
        if getattr(request, field) != getattr(review, field):
            raise refusals.request_changed(review.node_exec_id, field)
    if review.is_erased:
        raise refusals.erased(review.node_exec_id)
    if jsontext.digest(request.input_data) != review.original_digest:
        raise refusals.request_changed(review.node_exec_id, "input_data")
    # Made without `require_policy`, it is its owner's alone to decide.
    by_policy = review.terms.policy is not None or review.resolution is Resolution.POLICY
    # A repeated call that an `allow` policy met is reviewed under no policy. Its ranking shows that
    # the file judged it.
    by_policy |= bool(review.terms.ranking) and not review.is_question
    was_never_judged = review.resolution is Resolution.CANCELLED
    if request.require_policy and not (by_policy or was_never_judged):
        raise refusals.no_policy(request.node_id)
