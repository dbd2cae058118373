"""Having a tool look up the facts of a call, or of an edit."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import structlog

from handrail.errors import Unavailable
from handrail.models import OperationStatus
from handrail.tools import BaseTool
from handrail.tools.arguments import Arguments
from handrail.tools.results import Output
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.versions import identity_of
from handrail_tools.operations.views import tool_context
from handrail_tools.reviews.commands.readiness import ready_to_run
from handrail_tools.reviews.commands.tokens import CallTokens
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.dispatch import Attempt
from handrail_tools.toolbox.facts import Lookup
from handrail_tools.toolbox.in_flight import InFlight
from handrail_tools.toolbox.registry import Offer
from handrail_tools.toolbox.slots import Slots, Want

log = structlog.get_logger()


class Found(NamedTuple):
    """Facts or a refusal. With neither, the look-up failed, and conditions on facts fail closed."""

    facts: dict[str, Any] | None = None
    refusal: Output | None = None


@dataclass
class FactLookups:
    tokens: CallTokens
    slots: Slots
    in_flight: InFlight
    settings: ToolsSettings

    async def look_up(
        self,
        tool: BaseTool,
        arguments: Arguments,
        operation: Operation,
        most_seconds: float = math.inf,
    ) -> Found:
        try:
            context = await self.tokens.added_to(tool_context(operation), tool, operation)
        except Unavailable as outage:
            log.warning(
                "facts_failed", tool=tool.name, operation_id=operation.id, cause=str(outage)
            )
            return Found()
        if isinstance(context, dict):
            return Found(refusal=context)
        lookup = Lookup(tool, self.settings, most_seconds)
        slot = await self.slots.wait_for(Want(lookup, operation.user_id, operation.agent))
        ending = await self.in_flight.run(Attempt(lookup, arguments, slot), context)
        await self.tokens.note_refusal(ending.output, tool, context)
        if ending.by_shutdown:
            raise Unavailable("The tool runner", "it shut down while it looked up facts")
        if ending.success:
            return Found(lookup.facts)
        if lookup.is_refused:
            return Found(refusal=ending.output)
        why = {"cause": ending.output["message"], "details": ending.output.get("details")}
        log.warning("facts_failed", tool=tool.name, operation_id=operation.id, **why)
        return Found()

    async def look_up_again(self, waiting: Operation, offer: Offer | None) -> Operation | None:
        """A stored call's next version, with its facts or refused by them; None if that failed."""
        if offer is None or not offer.tool._has_facts:
            return None
        if not waiting.tool_identity.runs_on(identity_of(offer.tool)):
            return None
        arguments = await ready_to_run(waiting, offer)
        if isinstance(arguments, Operation):
            return arguments
        found = await self.look_up(offer.tool, arguments, waiting)
        if found.refusal:
            return waiting.end(OperationStatus.FAILED, found.refusal)
        return None if found.facts is None else waiting.await_review(facts=found.facts)
