"""Why a request about a review is refused. The codes are public."""

from collections.abc import Iterable

from handrail import errors
from handrail.errors import ApiError, shortened


def not_found(ids: Iterable[str]) -> ApiError:
    return ApiError(404, "not_found", f"Review(s) not found: {', '.join(ids)}")


def grant_not_found(grant_id: str) -> ApiError:
    return ApiError(404, "not_found", f"Grant not found: {grant_id}")


def not_yours(review_id: str, why: str) -> ApiError:
    return ApiError(403, "forbidden", f"Review {review_id} is not yours to {why}")


def already_processed(review_id: str, status: str, by: str, other_data: bool) -> ApiError:
    detail = f"Review {review_id} was already processed with status {status} by {by}"
    return ApiError(
        400, "already_processed", f"{detail}, with other data" if other_data else detail
    )


def tool_changed(review_id: str, tool: str) -> ApiError:
    detail = (
        f"Review {review_id} cannot be approved: the tool {tool} has changed since it was called. "
        "It is withdrawn within an hour, unless the tool is put back as it was"
    )
    return ApiError(409, "tool_changed", detail)


def not_a_tools(review_id: str) -> ApiError:
    return ApiError(409, "not_a_call", f"Review {review_id} is of no tool call")


def marks_not_read() -> ApiError:
    detail = "The marks of the run cannot be read just now, and this request depends on them"
    return ApiError(503, "unavailable", detail, {"Retry-After": "1"})


def not_editable(review_id: str) -> ApiError:
    return ApiError(400, "not_editable", f"Review {review_id} is not editable")


def breaks_schema(review_id: str, problem: str) -> ApiError:
    detail = f"The edit of review {review_id} does not meet its edit_schema: {problem}"
    return ApiError(400, "invalid_edit", detail)


def rounded(review_id: str, what: str) -> ApiError:
    detail = (
        f"The edit of review {review_id} rounds an integer to a double, as JavaScript does: "
        f"{shortened(what)}. Leave out reviewed_data, or parse the payload with exact integers"
    )
    return ApiError(400, "invalid_edit", detail)


def refused_by_tool(review_id: str, tool: str, problem: str) -> ApiError:
    detail = f"The edit of review {review_id} cannot run in {tool} as it is: {problem}"
    return ApiError(400, "invalid_edit", detail)


def edit_cannot_be_counted(review_id: str, total: str) -> ApiError:
    detail = (
        f"Review {review_id} cannot be edited: the total {total} adds up its facts, and it has no "
        "tool to look up those of an edit. Reject it, and have it requested again"
    )
    return ApiError(400, "invalid_edit", detail)


def needs_a_warning(review_id: str) -> ApiError:
    detail = (
        f"The amount of review {review_id} cannot be counted, and approving it would make a total "
        "unknown. Open it in the inbox to go on"
    )
    return ApiError(400, "invalid_request", detail)


def needs_answer(review_id: str) -> ApiError:
    detail = f"Review {review_id} is a question, so an approval needs the answer as reviewed_data"
    return ApiError(400, "invalid_edit", detail)


def edit_denied(review_id: str, policy: str | None, cause: str | None) -> ApiError:
    why = f"by policy {policy}" if policy else "because no policy matches it"
    detail = f"The edit of review {review_id} is denied {why}"
    return ApiError(400, "edit_denied", f"{detail}. {cause}" if cause else detail)


def grant_refused(review_id: str, why: str) -> ApiError:
    detail = f"Review {review_id} cannot make a standing approval: {why}"
    return ApiError(400, "grant_refused", detail)


def stale(review_id: str, has_digest: bool) -> ApiError:
    why = "has changed since you read it" if has_digest else "needs the digest of what you read"
    return ApiError(409, "stale", f"Review {review_id} {why}; read it again and send its digest")


def request_changed(review_id: str, field: str) -> ApiError:
    detail = f"Review {review_id} was requested before with another {field}"
    return ApiError(409, "request_changed", detail)


def erased(review_id: str) -> ApiError:
    detail = f"Review {review_id} has been erased, and cannot be requested or used again"
    return errors.Erased(410, "erased", detail)


def only_the_tool_runners(review_id: str) -> ApiError:
    detail = f"Review {review_id} is a tool's, so only the tool runner may use or report on it"
    return ApiError(403, "forbidden", detail)


def no_policy(node_id: str) -> ApiError:
    return ApiError(409, "no_policy", f"No policy of the review service names the node {node_id}")


def request_lacks_facts(node_id: str) -> ApiError:
    detail = f"A request for {node_id} cannot be judged without its facts; look them up again"
    return ApiError(409, "facts_unavailable", detail)


def approval_lacks_facts(review_id: str, cause: str) -> ApiError:
    detail = f"Review {review_id} cannot be approved until its facts are known, and {cause}"
    return ApiError(503, "facts_unavailable", detail, {"Retry-After": "5"})


def not_approved(review_id: str, status: str) -> ApiError:
    detail = f"Review {review_id} is {status}, and only an approved one has an outcome"
    return ApiError(409, "not_approved", detail)


def outcome_conflict(review_id: str, status: str) -> ApiError:
    return ApiError(409, "outcome_conflict", f"Review {review_id} already has the outcome {status}")


def run_is_full(limit: int) -> ApiError:
    detail = f"The run already has {limit} waiting reviews (HANDRAIL_MAX_WAITING_PER_RUN)"
    return ApiError(429, "too_many_reviews", detail)


def too_many_waiters(limit: int) -> ApiError:
    detail = f"{limit} requests are waiting already (HANDRAIL_MAX_WAITERS); the review is kept"
    return ApiError(503, "too_many_waiters", detail, {"Retry-After": "1"})
