"""Telling the review service what a tool makes of a reviewer's edit, before any vote counts."""

from dataclasses import dataclass
from typing import Any

from handrail.errors import ApiError
from handrail_service.identity.callers import Caller
from handrail_service.internal.edit_checks import SECONDS_FOR_FACTS, EditAnswer, EditQuestion
from handrail_service.process.fairness import on_behalf_of
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.storage import replicas
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.operations.versions import identity_of
from handrail_tools.reviews.commands.facts import FactLookups
from handrail_tools.toolbox.checks import complete_edit
from handrail_tools.toolbox.identity import CHANGED
from handrail_tools.toolbox.registry import Registry


@dataclass
class EditChecks:
    store: OperationStore
    registry: Registry
    facts: FactLookups

    async def check(self, caller: Caller, question: EditQuestion) -> EditAnswer:
        if (operation := await self.store.read(question.operation_id)) is None:
            raise ApiError(404, "not_found", f"Operation not found: {question.operation_id}")
        name, made_for = operation.tool_name, operation.tool_identity
        if (offer := await self.registry.get_once_started(name)) is None:
            raise _not_here(f"{name} is not on offer")
        tool = offer.tool
        if not made_for.runs_on(identity_of(tool)):
            if await replicas.any_runs(self.store.database, name, made_for):
                raise _not_here(f"only another replica still has {name} as it was")
            return EditAnswer(problem=CHANGED)
        if not isinstance(question.arguments, dict):
            return EditAnswer(problem="the arguments must be a JSON object")
        with on_behalf_of(caller.party_for(operation.user_id)):
            edit = await complete_edit(tool, question.arguments)
        if isinstance(edit, str):
            return EditAnswer(problem=edit)
        payload = edit.payload
        if made_for.is_described_unlike(identity_of(tool)):
            payload = _without_later_parameters(payload, question.arguments, operation)
        if not tool._has_facts:
            return EditAnswer(payload=payload)
        found = await self.facts.look_up(tool, edit.arguments, operation, SECONDS_FOR_FACTS)
        if found.refusal:
            return EditAnswer(problem=found.refusal["message"] or f"{name} refuses it")
        return EditAnswer(payload=payload, facts=found.facts)


def _not_here(cause: str) -> ApiError:
    detail = f"The edit cannot be checked, as {cause}"
    return ApiError(503, "unavailable", detail, {"Retry-After": "5"})


def _without_later_parameters(
    payload: dict[str, Any], edit: dict[str, Any], operation: Operation
) -> dict[str, Any]:
    """The review keeps the schema that it was made with, and an older replica may yet run it."""
    known = (operation.review_terms or {}).get("edit_schema", {}).get("properties", {})
    return {name: value for name, value in payload.items() if name in known or name in edit}
