"""The routes that read reviews."""

from dataclasses import dataclass

from pydantic import BaseModel
from starlette.responses import Response

from handrail.models import Review, ReviewPage
from handrail_review.person import person
from handrail_review.reviews.storage import lists
from handrail_review.reviews.storage.lists import HistoryQuery
from handrail_review.reviews.storage.selection import select
from handrail_review.reviews.storage.store import ReviewStore
from handrail_review.reviews.views import may_read, show
from handrail_service.identity.callers import Caller, Kind
from handrail_service.storage.database import Pool
from handrail_service.storage.writer import again_on_conflict
from handrail_service.web.lists import as_array, as_response
from handrail_service.web.queries import Cursor, PageNumber, PageSize
from handrail_service.web.routes import route


class PendingQuery(BaseModel):
    page: PageNumber = 1
    page_size: PageSize = 25


class UnknownQuery(BaseModel):
    limit: PageSize = 25
    cursor: Cursor | None = None


@dataclass(frozen=True)
class ReadingRoutes:
    store: ReviewStore
    pool: Pool

    @route("GET", "/api/review/pending", allow=Kind.USER, lists=True)
    async def list_pending(self, caller: Caller, query: PendingQuery) -> list[Review] | Response:
        """The waiting reviews that the caller owns or may decide, newest first."""
        caller = await self.store.as_deputy(caller)
        waiting = lists.pending(self.pool, person(caller), query.page, query.page_size)
        return await as_array(waiting, lambda review: show(review, caller))

    @route("GET", "/api/review/execution/{graph_exec_id}", allow=Kind.USER, lists=True)
    async def list_run(self, caller: Caller, graph_exec_id: str) -> list[Review] | Response:
        """The waiting reviews in one of the caller's runs, oldest first."""
        waiting = lists.waiting_in_run(self.pool, person(caller).user_id, graph_exec_id)
        return await as_array(waiting, lambda review: show(review, caller))

    @route("GET", "/api/review/items", allow=Kind.USER | Kind.PROGRAM, lists=True)
    async def list_reviews(self, caller: Caller, query: HistoryQuery) -> ReviewPage | Response:
        """The reviews that the caller may read, newest first."""
        caller = await self.store.as_deputy(caller)
        page = await lists.history(self.pool, await select(self.pool, caller, query), query)
        # SQL cannot match a key's globs, nor every spelling of a barred owner's id.
        shown = [show(each, caller) for each in page.items if may_read(each, caller)]
        return as_response(ReviewPage(items=shown, next_cursor=page.next_cursor))

    @route("GET", "/api/review/items/{node_exec_id}", allow=Kind.USER | Kind.PROGRAM, errors=(404,))
    async def get_review(self, caller: Caller, node_exec_id: str) -> Review:
        """One review. Reading it here does not mark it processed."""
        caller = await self.store.as_deputy(caller)
        (review,) = await again_on_conflict(self.store.load_for)(caller, [node_exec_id])
        return show(review, caller)

    @route("GET", "/api/review/unknown", allow=Kind.OVERSEER, lists=True)
    async def list_unknown(self, caller: Caller, query: UnknownQuery) -> ReviewPage | Response:
        """The reviews of agents' own actions whose outcome is unknown, newest first."""
        page = await lists.unknown_actions(self.pool, query.cursor, query.limit)
        shown = [show(each, caller) for each in page.items]
        return as_response(ReviewPage(items=shown, next_cursor=page.next_cursor))
