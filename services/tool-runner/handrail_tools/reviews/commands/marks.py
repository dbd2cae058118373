"""Having the review service store a call's marks, before anyone can read its result."""

import time
from collections.abc import Sequence

from handrail.errors import Unavailable
from handrail.models import Operation
from handrail_service.configuration.tables.policies import MarkTable
from handrail_service.identity.agents import matches
from handrail_service.internal.marks import SECONDS_REMEMBERED, Mark, MarksToSet, has_no_run
from handrail_tools.review_link import ReviewLink

MAX_REMEMBERED = 100_000

Marks = tuple[Mark, ...]


class MarkNotStored(Unavailable):
    def __init__(self, dependency: str) -> None:
        super().__init__(dependency, "this call sets a mark, which could not be stored")


class Marker:
    """Goes by both our own file and the review service's, since either may be the newer."""

    def __init__(self, reviews: ReviewLink) -> None:
        self._reviews = reviews
        self._own: Sequence[MarkTable] = ()
        self._heard: Sequence[MarkTable] = ()
        self._of_tool: dict[str, Marks] = {}
        self._stored_until: dict[tuple[str | None, str | None, str | None, Marks], float] = {}

    def follow_own(self, tables: Sequence[MarkTable]) -> None:
        self._own, self._of_tool = tables, {}

    def follow_heard(self, tables: Sequence[MarkTable]) -> None:
        self._heard, self._of_tool = tables, {}

    async def mark(
        self, tool_name: str, call_id: str, user_id: str | None, agent: str | None, run_id: str
    ) -> None:
        """Returns once the tool's marks are stored for this run, or raises `MarkNotStored`."""
        if not (marks := self._marks_of(tool_name)):
            return
        key = user_id, agent, None if has_no_run(run_id) else run_id, marks
        moment = time.monotonic()
        if moment < self._stored_until.get(key, 0):
            return
        call = MarksToSet(
            marks=list(marks),
            user_id=user_id,
            agent=agent,
            graph_exec_id=run_id,
            node_id=tool_name,
            call_id=call_id,
        )
        try:
            await self._reviews.set_marks(call)
        except Unavailable as cause:
            raise MarkNotStored(cause.dependency) from cause
        if len(self._stored_until) >= MAX_REMEMBERED:
            self._stored_until.clear()
        self._stored_until[key] = moment + SECONDS_REMEMBERED

    async def mark_collector(self, operation: Operation, agent: str | None, run_id: str) -> None:
        """For a run that is about to be told of a stored call, which another may have made."""
        is_another = (agent, run_id) != (operation.agent, operation.session_id)
        if is_another and operation.started_at:
            name, user_id = operation.tool_name, operation.user_id
            await self.mark(name, operation.operation_id, user_id, agent, run_id)

    def _marks_of(self, name: str) -> Marks:
        if name not in self._of_tool:
            tables = (each for each in (*self._own, *self._heard) if matches(name, each.nodes))
            self._of_tool[name] = tuple(sorted({Mark(each.name, each.scope) for each in tables}))
        return self._of_tool[name]
