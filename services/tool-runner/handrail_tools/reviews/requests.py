"""How a stored call asks for its review, and what the answer makes of it."""

from typing import Any

from handrail.errors import ApiError, Erased, Stopped
from handrail.models import OperationStatus as Status
from handrail.models import Resolution, ReviewAnswer, ReviewRequest, ReviewStatus
from handrail.models.tools import CHAT
from handrail.tools import results
from handrail_service.identity.agents import TOOL_RUNNER_QUEUE
from handrail_service.internal.call_erasures import WITHDRAWN
from handrail_tools.operations.operation import KEY_SCOPE, Operation
from handrail_tools.toolbox.registry import Offer

NO_POLICY = "no_policy"
NO_FACTS = "facts_unavailable"


def terms_for(offer: Offer, context: Any) -> dict[str, Any]:
    """What any replica can ask for a call's review with, whether it has the tool or not."""
    return {
        "edit_schema": offer.tool.parameters,
        "context": context,
        "require_policy": offer.named_by_policy,
        "needs_person": offer.needs_person,
    }


def terms_with(operation: Operation, **terms: Any) -> dict[str, Any]:
    return (operation.review_terms or {}) | terms


def review_request(operation: Operation) -> ReviewRequest:
    """The same request every time, so that repeating it only reads."""
    # A failed look-up is sent as null, which the review service tells from having no facts.
    facts: dict[str, Any] = {"facts": operation.facts} if operation.has_facts else {}
    terms = terms_with(operation)
    terms.pop(KEY_SCOPE, None)
    return ReviewRequest(
        user_id=operation.user_id,
        node_id=operation.tool_name,
        node_exec_id=operation.id,
        graph_exec_id=operation.session_id,
        graph_id=CHAT,
        agent=operation.agent,
        input_data=operation.arguments,
        block_name=operation.tool_name,
        editable=True,
        resume_queue=TOOL_RUNNER_QUEUE,
        claim=operation.id,
        tool_fingerprint=operation.tool_identity.fingerprint,
        **terms,
        **facts,
    )


def as_decided(operation: Operation, answer: ReviewAnswer) -> Operation | None:
    """The operation's next version; or None, while its review waits."""
    review, decision = answer.review, answer.decision
    if decision is None:
        return None
    if review.cancelled_by == "stop":
        return operation.halt(decision.message)
    if review.resolution is Resolution.CANCELLED:
        return operation.cancel(decision.message)
    if review.revise:
        output = results.sent_back(operation.tool_name, review.review_message or "")
        return operation.end(Status.REJECTED, output)
    if review.status is not ReviewStatus.APPROVED or not decision.should_proceed:
        output = {"type": "rejected", "message": decision.message, "resolution": review.resolution}
        return operation.end(Status.REJECTED, output)
    # An outcome means that it ran before, as when our tables are restored from an older backup.
    if not answer.first_use or review.outcome is not None:
        return operation.give_up("its approval has been used already")
    if not isinstance(review.payload, dict):
        return operation.fail("invalid_arguments", "the edited arguments are not a JSON object")
    return operation.approve(review)


def as_refused(operation: Operation, refusal: ApiError) -> Operation:
    if isinstance(refusal, Stopped):
        return operation.halt(refusal.reason)
    if isinstance(refusal, Erased):
        return operation.cancel(WITHDRAWN)
    return operation.fail(refusal.code, f"its review was refused: {refusal}")


def may_pass(refusal: ApiError) -> bool:
    """Whether a request for a review is refused for a fault of ours, and not of the call's.

    The services take a new file at different moments, a look-up of facts can fail, and a
    schema that the runner has loaded is refused only if the process that checks it fails.
    """
    problems = [] if isinstance(refusal.detail, str) else refusal.detail
    is_of_schema = any(each.get("loc") == ["body", "edit_schema"] for each in problems)
    return is_of_schema or refusal.code in (NO_POLICY, NO_FACTS)


def is_for_good(refusal: ApiError) -> bool:
    """Whether the request itself is refused. A wrong key or address can be mended."""
    return refusal.status in (400, 409, 410, 413, 422) and refusal.code != "unexpected_answer"
