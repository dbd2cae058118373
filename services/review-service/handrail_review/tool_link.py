"""The tool runner, with what the review service asks of it."""

from typing import Any

from handrail.errors import ApiError, Unavailable
from handrail.models.erasures import RunName
from handrail.rest import RestClient
from handrail_service.internal import call_erasures, edit_checks
from handrail_service.internal.call_erasures import (
    SECONDS_TO_ERASE,
    CallsToErase,
    CallsToSearch,
    ErasedCalls,
    RunsToSurvey,
    SearchedCalls,
    Survey,
)
from handrail_service.internal.edit_checks import SECONDS_TO_CHECK, EditAnswer, EditQuestion
from handrail_service.policy_checks import outlines
from handrail_service.policy_checks.outlines import Draft, Outline


class ToolLink(RestClient):
    _service = "The tool runner"
    _url_variable = "HANDRAIL_TOOLS_INTERNAL_URL"

    async def check_edit(self, operation_id: str, arguments: Any) -> EditAnswer:
        """Raises `Unavailable` unless a runner that has the tool has looked at the edit."""
        question = EditQuestion(operation_id=operation_id, arguments=arguments)
        return EditAnswer.model_validate(
            await self._ask(edit_checks.PATH, question, SECONDS_TO_CHECK)
        )

    async def erase(self, calls: CallsToErase) -> ErasedCalls:
        return ErasedCalls.model_validate(
            await self._ask(call_erasures.PATH, calls, SECONDS_TO_ERASE)
        )

    async def search(self, calls: CallsToSearch) -> SearchedCalls:
        return SearchedCalls.model_validate(
            await self._ask(call_erasures.SEARCH_PATH, calls, SECONDS_TO_ERASE)
        )

    async def survey(self, runs: list[RunName]) -> Survey:
        question = RunsToSurvey(runs=runs)
        return Survey.model_validate(
            await self._ask(call_erasures.SURVEY_PATH, question, call_erasures.SECONDS_TO_SURVEY)
        )

    async def mistakes_in(self, policies: list[Outline]) -> list[str]:
        """Those that only the tools can show."""
        draft = Draft(outlines=policies)
        return list(await self._ask(outlines.PATH, draft, outlines.SECONDS_TO_ANSWER))

    async def _ask(self, path: str, question: Any, seconds: float) -> Any:
        try:
            return await self._request("POST", path, question, None, seconds)
        except ApiError as refusal:
            raise Unavailable(self._service, f"{refusal.status} {refusal}") from None
