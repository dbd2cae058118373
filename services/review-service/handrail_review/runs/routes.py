"""The routes of run history."""

from dataclasses import dataclass

from starlette.responses import Response

from handrail.models import RunPage, RunSnapshot
from handrail_review.runs.commands import read as runs
from handrail_review.runs.commands.read import RunQuery
from handrail_review.runs.storage.reading import RunsQuery
from handrail_service.identity.callers import Caller, Kind
from handrail_service.storage.database import Pool
from handrail_service.web.routes import as_json, route


@dataclass(frozen=True)
class RunRoutes:
    pool: Pool

    @route("GET", "/api/runs", allow=Kind.USER | Kind.PROGRAM, lists=True)
    async def list_runs(self, caller: Caller, query: RunsQuery) -> RunPage:
        """The runs that the caller may read, newest first."""
        page = await runs.list_runs(self.pool, caller, query)
        return RunPage(items=page.items, next_cursor=page.next_cursor)

    @route("GET", "/api/runs/{graph_exec_id}", allow=Kind.USER | Kind.PROGRAM, lists=True)
    async def get_run(
        self, caller: Caller, graph_exec_id: str, query: RunQuery
    ) -> RunSnapshot | Response:
        """A run, a page of its steps, and the cursor from which a socket continues them."""
        snapshot = await runs.snapshot(self.pool, caller, graph_exec_id, query)
        return as_json(snapshot)
