"""The tools that every tool runner has. Each shows only what is its caller's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from handrail import jsontext
from handrail.errors import ApiError, Unavailable
from handrail.models import ErrorResponse, Review, ReviewStatus, ToolResponseBase
from handrail.models.base import Id
from handrail.tools import BaseTool, ToolContext, ToolError, tool
from handrail_service.identity.agents import covers
from handrail_service.identity.callers import Caller, Kind
from handrail_tools.calls.answers import result_so_far
from handrail_tools.calls.commands import read
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.operations.views import shown
from handrail_tools.review_link import ReviewLink
from handrail_tools.reviews.commands.marks import Marker
from handrail_tools.settings import ToolsSettings

NAMES = ("list_pending_reviews", "get_review", "get_operation")
MAX_WAIT_SECONDS = 45

# A service reads more than an owner may, so this lists what is passed on: never a voter's name.
_SHOWN = {
    "node_exec_id",
    "node_id",
    "graph_exec_id",
    "graph_id",
    "instructions",
    "payload",
    "status",
    "resolution",
    "review_message",
    "was_edited",
    "quorum",
    "created_at",
    "reviewed_at",
    "expires_at",
    "outcome",
    "erased",
    "revise",
    "tool_changed_at",
}


def builtin_tools(
    store: OperationStore,
    watcher: read.Watcher,
    reviews: ReviewLink,
    marker: Marker,
    settings: ToolsSettings,
) -> list[BaseTool]:
    tools = _BuiltIn(store, watcher, reviews, marker, settings)
    return [getattr(tools, name) for name in NAMES]


@dataclass
class _BuiltIn:
    store: OperationStore
    watcher: read.Watcher
    reviews: ReviewLink
    marker: Marker
    settings: ToolsSettings

    @tool(requires_auth=True, read_only=True)
    async def list_pending_reviews(
        self, context: ToolContext, limit: Annotated[int, Field(ge=1, le=100)] = 25
    ) -> dict[str, Any]:
        """List the user's own requests that wait for a person's approval, newest first."""
        with _failures_as_tool_errors():
            page = await self.reviews.history(
                user_id=context.user_id,
                agent=context.agent if context._only_own else None,
                status=ReviewStatus.WAITING.value,
                limit=limit,
            )
        own = [_for_its_owner(review) for review in page.items if _is_own(review, context)]
        return {"reviews": own, "has_more": page.next_cursor is not None}

    @tool(requires_auth=True, read_only=True)
    async def get_review(self, context: ToolContext, node_exec_id: Id) -> dict[str, Any]:
        """Read one of the user's own reviews. A reviewed call's is named by its operation id."""
        with _failures_as_tool_errors(missing=f"Review not found: {node_exec_id}"):
            review = await self.reviews.get(node_exec_id)
            if not _is_own(review, context):
                raise ApiError(404, "not_found", "It is another's")
            if review.outcome and review.outcome.message:  # It is the start of the result.
                reader = context.user_id, context.agent, context.session.session_id
                await self.marker.mark(review.node_id, node_exec_id, *reader)
        return _for_its_owner(review)

    @tool(requires_auth=True, read_only=True, timeout=MAX_WAIT_SECONDS + 15)
    async def get_operation(
        self,
        context: ToolContext,
        operation_id: Id,
        wait: Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS)] = 0,
    ) -> ToolResponseBase:
        """Get the result of a call that gave an operation id, waiting up to `wait` seconds."""
        with _failures_as_tool_errors(missing=f"Operation not found: {operation_id}"):
            owner = Caller(Kind.MEMBER, context.user_id)
            stored = await read.get(self.store, owner, operation_id)
            if not _is_own(stored, context):
                raise ApiError(404, "not_found", "It is another's")
            operation = shown(await self.watcher.wait_for_end(stored, wait))
            result = result_so_far(self.settings, operation)
            await self.marker.mark_collector(operation, context.agent, context.session.session_id)
        context._collected.append(operation)
        output = jsontext.loads_trusted(result.output)
        if operation.progress and not operation.status.is_final:
            output["progress"] = operation.progress
        return ToolResponseBase(**output) if result.success else ErrorResponse(**output)


def _is_own(found: Review | Operation, context: ToolContext) -> bool:
    is_agents = found.agent == context.agent or not context._only_own
    if isinstance(found, Review):
        node_id, connection = found.node_id, found.connection.name if found.connection else None
    elif context._key and found.is_too_wide_for(context._key):
        return False
    else:
        node_id, connection = found.tool_name, found.connection
    is_covered = context._key is None or covers(context._key, node_id, connection)
    return is_agents and found.user_id == context.user_id and is_covered


def _for_its_owner(review: Review) -> dict[str, Any]:
    approvals = sum(vote.approved for vote in review.votes)
    return review.model_dump(include=_SHOWN) | {"approvals": approvals}


@contextmanager
def _failures_as_tool_errors(missing: str | None = None) -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        message = f"{error.dependency} is unavailable; try again later"
        raise ToolError(message, code="unavailable") from None
    except ApiError as refusal:
        if refusal.status == 404 and missing:
            raise ToolError(missing, code="not_found") from None
        if refusal.status == 410:
            raise ToolError(str(refusal), code=refusal.code) from None
        raise
