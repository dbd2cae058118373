"""The routes by which the review service has calls searched and erased."""

from dataclasses import dataclass

from handrail_service.identity.callers import Kind
from handrail_service.internal import call_erasures
from handrail_service.internal.call_erasures import (
    CallsToErase,
    CallsToSearch,
    ErasedCalls,
    RunsToSurvey,
    SearchedCalls,
    Survey,
)
from handrail_service.web.routes import route
from handrail_tools.connections.commands.accounts import Accounts
from handrail_tools.erasure import storage
from handrail_tools.erasure.commands import erase, search
from handrail_tools.operations.storage.store import OperationStore


@dataclass
class ErasureRoutes:
    store: OperationStore
    accounts: Accounts

    @route("POST", call_erasures.PATH, allow=Kind.SERVICE)
    async def erase_calls(self, body: CallsToErase) -> ErasedCalls:
        """For the review service: erase the next batch of the calls that an erasure covers."""
        if body.user_id:
            await self.accounts.erase(body.user_id, body.before)
        return await erase(self.store, body)

    @route("POST", call_erasures.SEARCH_PATH, allow=Kind.SERVICE)
    async def search_calls(self, body: CallsToSearch) -> SearchedCalls:
        """For the review service: search the next batch of calls for a mention."""
        return await search(self.store.database.unhurried, body)

    @route("POST", call_erasures.SURVEY_PATH, allow=Kind.SERVICE)
    async def survey_runs(self, body: RunsToSurvey) -> Survey:
        """For the review service: which runs have calls that are unsettled, or hold content."""
        return await storage.survey(self.store.database.unhurried, body.runs)
