"""Reading run history."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from handrail.errors import ApiError
from handrail.models import RunSummary
from handrail.models.base import AgentName, Id
from handrail_review.person import reader
from handrail_review.runs.storage import reading
from handrail_review.runs.storage.reading import RunsQuery
from handrail_service.identity.agents import covers, matches
from handrail_service.identity.callers import Caller
from handrail_service.storage.database import Pool, Queries
from handrail_service.storage.pages import Page
from handrail_service.web.queries import Cursor
from handrail_service.web.routes import invalid


class RunQuery(BaseModel, use_attribute_docstrings=True):
    user_id: Id | None = None
    """The owner, where several have this id."""
    agent: AgentName | None = None
    """Only this agent's part of it."""
    limit: Annotated[int, Field(ge=1, le=1000)] = 200
    cursor: Cursor | None = None


async def list_runs(pool: Pool, caller: Caller, query: RunsQuery) -> Page[RunSummary]:
    if key := caller.key:
        if query.agent not in (None, key.agent):
            return Page([], None)
        query = query.model_copy(update={"agent": key.agent})
    page = await reading.list_runs(pool, reader(caller), query)
    reached = [run for run in page.items if not key or matches(run.user_id, key.users)]
    return Page(reached, page.next_cursor)


async def snapshot(
    pool: Pool, caller: Caller, graph_exec_id: str, query: RunQuery
) -> dict[str, Any]:
    """A `RunSnapshot`. It skips the model, so that each event reads as it does on a socket."""
    key = caller.key
    if key and query.agent not in (None, key.agent):
        raise _not_found(graph_exec_id)
    agent = key.agent if key else query.agent
    async with pool.transaction(**reading.SNAPSHOT) as queries:
        owner, first = await _find(queries, caller, graph_exec_id, query.user_id, agent)
        which = {"user_id": owner, "graph_exec_id": graph_exec_id}
        which |= {"agent": agent} if agent else {}
        run = await reading.open_run(queries, first, **which)
        steps = await reading.list_steps(queries, query.limit, query.cursor, **which)
    return {
        "run": {"inputs": {}, "outputs": {}} | run.event | run.summary.model_dump(mode="json"),
        "steps": [
            step
            for step in steps.items
            if not key or covers(key, step["node_id"], step.get("connection"))
        ],
        "next_cursor": steps.next_cursor,
        "cursor": run.cursor,
        "complete": run.is_complete,
    }


async def _find(
    queries: Queries, caller: Caller, graph_exec_id: str, owner: str | None, agent: str | None
) -> tuple[str, str]:
    """The run's owner and first agent. Unless told whose, a user's own comes before any other."""
    person, found = reader(caller), {}
    if likely := owner or caller.user_id:
        found = await reading.find(queries, person, graph_exec_id, user_id=likely, agent=agent)
    if not found and not owner:
        found = await reading.find(queries, person, graph_exec_id, agent=agent)
    if len(found) > 1:
        raise invalid(["query", "user_id"], "Several users have a run with this id; name one")
    for user_id, first in found.items():
        if not caller.key or matches(user_id, caller.key.users):
            return user_id, first
    raise _not_found(graph_exec_id)


def _not_found(graph_exec_id: str) -> ApiError:
    return ApiError(404, "not_found", f"No run {graph_exec_id} is in the history that you may read")
