"""Stored calls over REST."""

from dataclasses import dataclass

from pydantic import BaseModel, Field
from starlette.requests import Request

from handrail.errors import ApiError
from handrail.models import Operation, OperationPage, OperationStatus, Settlement
from handrail.models.base import AgentName, Id
from handrail_service.identity.callers import Caller, Kind
from handrail_service.web.queries import Cursor, PageSize, WaitQuery
from handrail_service.web.routes import route
from handrail_tools.calls.access import refuse_review_audience
from handrail_tools.calls.commands import read
from handrail_tools.calls.commands.cancel import cancel
from handrail_tools.calls.commands.deliver import deliver
from handrail_tools.calls.commands.settle import settle
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.operations.views import shown
from handrail_tools.review_link import ReviewLink
from handrail_tools.reviews.commands.marks import Marker
from handrail_tools.running.commands.leases import Leases

_ALL = "/api/tools/operations"
_ONE = _ALL + "/{operation_id}"
_KNOWN = Kind.USER | Kind.PROGRAM


class OperationQuery(BaseModel):
    status: OperationStatus | None = None
    user_id: Id | None = None
    agent: AgentName | None = None
    session_id: Id | None = None
    tool_name: Id | None = None
    tool_call_id: Id | None = None
    everyone: bool = Field(False, description="Refuse a caller who would see only their own.")
    limit: PageSize = 25
    cursor: Cursor | None = None


class ReaderQuery(BaseModel):
    session_id: Id | None = Field(
        None, description="The run that reads the result, which gets the call's marks."
    )


class CancelQuery(ReaderQuery):
    unless_started: bool = Field(False, description="Leave a call that has started as it is.")


class ReadQuery(ReaderQuery, WaitQuery):
    pass


@dataclass
class OperationRoutes:
    store: OperationStore
    watcher: read.Watcher
    reviews: ReviewLink
    marker: Marker
    leases: Leases

    @route("GET", _ALL, allow=_KNOWN, errors=(403,), lists=True)
    async def list_operations(self, caller: Caller, query: OperationQuery) -> OperationPage:
        """The stored calls that the caller may see, newest first."""
        _admit_reader(caller)
        if query.everyone and caller.kind not in Kind.OVERSEER | Kind.SERVICE:
            detail = "Only an admin, an auditor or the service key sees everyone's calls"
            raise ApiError(403, "forbidden", detail)
        no_filters = {"everyone", "limit", "cursor"}
        filters = query.model_dump(mode="json", exclude=no_filters, exclude_none=True)
        page = await read.history(self.store, caller, filters, query.cursor, query.limit)
        return OperationPage(items=list(map(shown, page.items)), next_cursor=page.next_cursor)

    @route("POST", _ONE + "/cancel", allow=_KNOWN, errors=(404,))
    async def cancel_operation(
        self, caller: Caller, request: Request, operation_id: str, query: CancelQuery
    ) -> Operation:
        """Cancel a call and withdraw its review. One that has started becomes `unknown`."""
        refuse_review_audience(caller)
        operation = await cancel(
            self.store, self.reviews, self.leases, caller, operation_id, query.unless_started
        )
        return await self._tell(caller, request, query, shown(operation))

    @route("POST", _ONE + "/settle", allow=Kind.ADMIN, errors=(404, 409))
    async def settle_operation(
        self, caller: Caller, operation_id: str, body: Settlement
    ) -> Operation:
        """Record what really became of an `unknown` call."""
        return shown(await settle(self.store, caller, operation_id, body))

    @route("GET", _ONE, allow=_KNOWN, errors=(404,))
    async def get_operation(
        self, caller: Caller, request: Request, operation_id: str, query: ReadQuery
    ) -> Operation:
        """One stored call; `wait` holds the answer up to that many seconds for a final status."""
        _admit_reader(caller)
        operation = await read.get(self.store, caller, operation_id)
        operation = await self.watcher.wait_for_end(operation, query.wait)
        return await self._tell(caller, request, query, shown(operation))

    async def _tell(
        self, caller: Caller, request: Request, reader: ReaderQuery, operation: Operation
    ) -> Operation:
        is_program = caller.kind in Kind.PROGRAM
        if reader.session_id and (is_program or caller.user_id == operation.user_id):
            # A program's read marks the run of the call's agent. A user's own token has no agent.
            agent = operation.agent if is_program else None
            await self.marker.mark_collector(operation, agent, reader.session_id)
        # An admin or the service key may only be looking on.
        if caller.key or (caller.user_id == operation.user_id and not caller.has_review_audience):
            await deliver(self.store, operation, request.is_disconnected)
        return operation


def _admit_reader(caller: Caller) -> None:
    # The inbox shows admins and auditors the `unknown` calls, using their deciding token.
    if caller.kind not in Kind.OVERSEER:
        refuse_review_audience(caller)
