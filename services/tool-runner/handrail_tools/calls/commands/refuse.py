"""Answering a call that is not taken. Nothing is stored, so its id can be used again."""

from dataclasses import dataclass

from handrail.models import ToolCall
from handrail.tools.results import Output
from handrail_tools.calls import answers
from handrail_tools.calls.acceptance import MAX_QUOTED_NAME, fingerprint_of
from handrail_tools.calls.access import Principal
from handrail_tools.calls.answers import Answer
from handrail_tools.metrics import Metrics
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.restrictions import stops
from handrail_tools.restrictions.commands import KnownStops
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.output_limit import within_limit
from handrail_tools.toolbox.registry import Registry


@dataclass
class Refusals:
    store: OperationStore
    registry: Registry
    known_stops: KnownStops
    metrics: Metrics
    settings: ToolsSettings

    async def by_stop(self, call: ToolCall, who: Principal) -> Output | None:
        """What to refuse a call with, if a stop covers it."""
        in_force = await self.known_stops.current()
        stop = in_force.covering(who.agent, call.name, who.user_id, call.session_id)
        return stops.refusal(stop, call.name[:MAX_QUOTED_NAME]) if stop else None

    async def refuse(self, call: ToolCall, who: Principal, output: Output) -> Answer:
        offer, settings = self.registry.get(call.name), self.settings
        # A repeat gets its stored answer even if the tool has changed or gone since.
        if who.signed_in and who.user_id and (offer is None or offer.is_stored):
            key = who.user_id, call.session_id, call.tool_call_id
            if earlier := await self.store.with_key(*key):
                return answers.repeated(
                    settings, earlier, who, await fingerprint_of(call, settings)
                )
        self.metrics.count(call.name if offer else "", "refused")
        limit = settings.max_tool_output_bytes
        return answers.unstored(call, within_limit(output, call.session_id, limit))
