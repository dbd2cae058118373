"""A reviewer's edit, or a question's answer: whether it may stand, and where it takes a review."""

from itertools import islice
from typing import Any

from handrail import jsontext
from handrail.errors import shortened
from handrail.models import AuditEvent
from handrail_review.audit.records import user
from handrail_review.person import Person
from handrail_review.policies.policies import Policies, Verdict
from handrail_review.policies.terms import Terms
from handrail_review.policies.totals import TotalValues
from handrail_review.reviews import counting, missing_facts, refusals
from handrail_review.reviews.ballots import Ballot, Findings, MadeEdit
from handrail_review.reviews.denial import unknown_total_behind
from handrail_review.reviews.review import Judge, Review
from handrail_review.reviews.rounding import rounded_integer

MAX_EDITS_KEPT = 20
MAX_FIELDS_NAMED = 12
MAX_FIELD_LENGTH = 80


def check_editable(review: Review, data: Any, approves: bool) -> None:
    """The refusals that need nothing looked up."""
    if approves and (rounded := rounded_integer(review.payload, data)):
        raise refusals.rounded(review.node_exec_id, rounded)
    if not review.editable:
        raise refusals.not_editable(review.node_exec_id)


def terms_after(
    review: Review, data: Any, findings: Findings, policies: Policies, approves: bool = True
) -> Terms:
    """The terms that the review would have with this edit; or a refusal."""
    if findings.schema_problem:
        raise refusals.breaks_schema(review.node_exec_id, findings.schema_problem)
    if findings.tool_problem:
        raise refusals.refused_by_tool(review.node_exec_id, review.node_id, findings.tool_problem)
    if review.is_question:
        return review.terms
    judge = judge_of(review, data, findings, policies)
    verdict = judge(findings.tally.values)
    if approves:
        missing_facts.check_edit(review, findings.facts, policies, verdict)
    if verdict.action == "deny":
        edited = review.subject_with(data, findings.facts).with_totals(findings.tally.values)
        cause = unknown_total_behind(judge, edited, policies)
        raise refusals.edit_denied(review.node_exec_id, verdict.terms.policy, cause)
    return verdict.terms


def judge_of(review: Review, data: Any, findings: Findings, policies: Policies) -> Judge:
    own, before, after = review.terms, review.subject(), review.subject_with(data, findings.facts)

    def judge(totals: TotalValues) -> Verdict:
        edited = after.with_totals(totals)
        # `judge_edit` keeps a review under its own terms when no policy matches, even if those
        # terms are no longer in the file.
        if not policies.unchanged(own) and (today := policies.judge(edited)).action == "deny":
            return today
        return policies.judge_edit(own, before, edited)

    return judge


def apply_edit(
    review: Review, ballot: Ballot, findings: Findings, terms: Terms, place: Person
) -> None:
    """Take the edit. Earlier votes were for other data, so the review starts again."""
    data, editor = ballot.item.reviewed_data, ballot.voter
    made = MadeEdit(
        user_id=editor.user_id,
        name=editor.name,
        message=ballot.item.message,
        fields=_changed_fields(review.payload, data),
        edited_at=review.now,
    )
    review.edits = (*review.edits, made)[-MAX_EDITS_KEPT:]
    details = {
        "payload": data,
        "previous_digest": review.digest,
        "previous_policy": review.terms.policy,
        "voided_votes": [vote.user_id for vote in review.votes],
    }
    if not review.is_question:
        counting.count_in(review, findings.tally, judge_of(review, data, findings, ballot.policies))
        review.facts = findings.facts
    starts_again = terms != review.terms or review.stage > 1
    review.edited_payload, review.edited_by = data, editor.user_id
    review.digest, review.votes = jsontext.digest(data), []
    if starts_again:
        review.place_under(terms)
    details |= {"quorum": terms.quorum, "reviewers": review.panel}
    if place is not editor:
        details["on_behalf_of"] = place.user_id
    review.record(AuditEvent.EDITED, user(editor.user_id), **details, **review.evidence)


def _changed_fields(before: Any, after: Any) -> tuple[str, ...]:
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return ()
    changed = (
        key[:MAX_FIELD_LENGTH]
        for key in before | after
        if key not in before or key not in after or not jsontext.same(before[key], after[key])
    )
    return tuple(islice(changed, MAX_FIELDS_NAMED))


def first_difference(edit: Any, completed: Any, path: str = "") -> str | None:
    """Say where a tool would change an edit, which must be the very thing that runs."""
    if jsontext.same(edit, completed):
        return None
    if isinstance(edit, list) and isinstance(completed, list) and len(edit) == len(completed):
        edit, completed = dict(enumerate(edit)), dict(enumerate(completed))
    if not (isinstance(edit, dict) and isinstance(completed, dict)):
        return f"{path or 'the payload'}: it would become {_quoted(completed)}"
    for key in edit | completed:
        place = f"{path}.{key}".removeprefix(".")
        if key not in completed:
            return f"{place}: it would be left out"
        if key not in edit:
            return f"{place}: it is missing, and would become {_quoted(completed[key])}"
        if difference := first_difference(edit[key], completed[key], place):
            return difference
    return None


def _quoted(value: Any) -> str:
    return shortened(jsontext.dumps(value).decode())
