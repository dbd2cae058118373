"""What a stored call must still pass when it comes to run, however long it has waited."""

from typing import Any, NamedTuple

from handrail.errors import Unavailable
from handrail.tools import BaseTool, ToolError, results
from handrail.tools.arguments import Arguments
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.versions import TOOL_CHANGED, Identity, identity_of
from handrail_tools.reviews.requests import terms_for, terms_with
from handrail_tools.toolbox.checks import check_arguments
from handrail_tools.toolbox.identity import CHANGED
from handrail_tools.toolbox.registry import Offer


class Misfit(NamedTuple):
    """Why a call cannot run on a tool."""

    code: str
    cause: str


async def ready_to_run(queued: Operation, offer: Offer) -> Arguments | Operation:
    """Its arguments; or its next version, if they no longer pass, or it has come to need a review.

    Raises `Unavailable`.
    """
    tool, given = offer.tool, queued.arguments or {}
    needs_review = offer.reviewed and not queued.reviewed
    if needs_review and queued.attempts:
        return queued.fail("needs_review", "it was interrupted, and has come to need a review")
    arguments = await fitted_to(tool, given, queued.tool_identity, queued.reviewed, needs_review)
    if isinstance(arguments, Misfit):
        return queued.fail(*arguments)
    if needs_review:
        terms = terms_with(queued, **terms_for(offer, context=None))
        return queued.await_review(
            arguments=arguments.data, review_terms=terms, has_facts=tool._has_facts
        )
    return arguments


async def fitted_to(
    tool: BaseTool,
    given: dict[str, Any],
    made_for: Identity,
    is_reviewed: bool,
    for_review: bool = False,
) -> Arguments | Misfit:
    """A stored call's arguments, as `tool` would run with them. Raises `Unavailable`."""
    if not made_for.runs_on(identity_of(tool)):
        return Misfit(TOOL_CHANGED, CHANGED)
    try:
        arguments = await check_arguments(tool, given, for_review)
    except ToolError as error:
        return Misfit("invalid_arguments", str(error))
    except Unavailable:
        raise
    except Exception as error:
        incident = results.log_incident(tool.name, error)
        return Misfit("internal_error", f"its validation failed (incident {incident})")
    # Under an equal version, a parameter that was added since takes its default.
    is_vouched_for = made_for.is_described_unlike(identity_of(tool))
    if is_reviewed and not arguments.are(arguments.data | given if is_vouched_for else given):
        cause = "validation would change the arguments that the reviewer approved"
        return Misfit("arguments_changed", cause)
    return arguments
