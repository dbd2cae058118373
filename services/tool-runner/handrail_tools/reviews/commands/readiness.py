"""What a stored call must still pass when it comes to run, however long it has waited."""

from handrail.errors import Unavailable
from handrail.tools import ToolError, results
from handrail.tools.arguments import Arguments
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.versions import identity_of
from handrail_tools.reviews.requests import terms_for, terms_with
from handrail_tools.toolbox.checks import check_arguments
from handrail_tools.toolbox.registry import Offer


async def ready_to_run(queued: Operation, offer: Offer) -> Arguments | Operation:
    """Its arguments; or its next version, if they no longer pass, or it has come to need a review.

    It must be a call that runs on this tool. Raises `Unavailable`.
    """
    tool, given = offer.tool, queued.arguments or {}
    needs_review = offer.reviewed and not queued.reviewed
    if needs_review and queued.attempts:
        return queued.fail("needs_review", "it was interrupted, and has come to need a review")
    try:
        arguments = await check_arguments(tool, given, for_review=needs_review)
    except ToolError as error:
        return queued.fail("invalid_arguments", str(error))
    except Unavailable:
        raise
    except Exception as error:
        incident = results.log_incident(queued.tool_name, error)
        return queued.fail("internal_error", f"its validation failed (incident {incident})")
    if needs_review:
        terms = terms_with(queued, **terms_for(offer, context=None))
        return queued.await_review(
            arguments=arguments.data, review_terms=terms, has_facts=tool._has_facts
        )
    # Under an equal version, a parameter that was added since takes its default.
    is_vouched_for = queued.tool_digest not in (None, identity_of(tool).digest)
    if queued.reviewed and not arguments.are(arguments.data | given if is_vouched_for else given):
        cause = "validation would change the arguments that the reviewer approved"
        return queued.fail("arguments_changed", cause)
    return arguments
