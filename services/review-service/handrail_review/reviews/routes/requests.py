"""The routes at which a program asks for a review, and says what came of it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from pydantic import StrictBool
from starlette.requests import Request
from starlette.responses import Response

from handrail.models import OutcomeReport, Review, ReviewAnswer, ReviewRequest
from handrail.models.base import Id, RequestModel, WireModel
from handrail.models.reviews import ReportedReview, ReviewState
from handrail_review.reviews.commands.changed_tools import note_tool
from handrail_review.reviews.commands.outcomes import report
from handrail_review.reviews.commands.requests import Requests, Seen
from handrail_review.reviews.storage.store import ReviewStore
from handrail_review.reviews.views import answer, show, shown
from handrail_service.identity.callers import Authenticator, Caller, Kind
from handrail_service.web.bodies import disconnection
from handrail_service.web.queries import WaitQuery
from handrail_service.web.routes import as_json, route


class ScreeningRequest(RequestModel):
    user_id: Id
    node_id: Id
    graph_exec_id: Id
    node_exec_id: Id | None = None
    """The step that the call is, for a mark that it sets."""


class ToolState(RequestModel):
    changed: StrictBool


class Screening(WireModel):
    has_policy: bool
    """Whether any policy names the node."""


@dataclass(frozen=True)
class RequestRoutes:
    requests: Requests
    store: ReviewStore
    authenticator: Authenticator
    public_url: str

    @route("POST", "/api/review/request", allow=Kind.PROGRAM, errors=(409, 429))
    async def request_review(
        self, caller: Caller, body: ReviewRequest, query: WaitQuery, request: Request
    ) -> ReviewAnswer | Response:
        """Get or create a review, and hold the answer up to `wait` seconds for its decision."""
        if not query.wait:
            review = await self.requests.ask(caller, body)
        else:
            ask = partial(self.requests.ask, request=body, will_wait=True)
            review = await self._hold(request, body.node_exec_id, ask, query.wait)
        return as_json(answer(review, caller, body.claim, self.public_url))

    @route("GET", "/api/review/status/{node_exec_id}", allow=Kind.PROGRAM, errors=(404, 429))
    async def await_decision(
        self, node_exec_id: str, query: WaitQuery, caller: Caller, request: Request
    ) -> ReviewState:
        """A review's status, held up to `wait` seconds while it waits. This claims nothing."""
        if not query.wait:
            review = await self.requests.look(caller, node_exec_id)
        else:
            look = partial(self.requests.look, review_id=node_exec_id, will_wait=True)
            review = await self._hold(request, node_exec_id, look, query.wait)
        return ReviewState(status=review.status)

    @route(
        "POST", "/api/review/items/{node_exec_id}/outcome", allow=Kind.PROGRAM, errors=(404, 409)
    )
    async def report_outcome(
        self, caller: Caller, node_exec_id: str, body: OutcomeReport
    ) -> ReportedReview | Response:
        """Record the dispatch or the outcome of an approved action."""
        review = await report(self.store, caller, node_exec_id, body)
        return as_json(shown(review, caller) | {"waiting_in_run": review.waiting_in_run})

    @route("POST", "/api/review/items/{node_exec_id}/tool", allow=Kind.SERVICE, errors=(404, 409))
    async def report_tool(self, caller: Caller, node_exec_id: str, body: ToolState) -> Review:
        """For tool runners: whether a waiting call's tool has changed, which bars an approval."""
        return show(await note_tool(self.store, caller, node_exec_id, body.changed), caller)

    @route("POST", "/api/review/screen", allow=Kind.AGENT, errors=(409,))
    async def screen(self, caller: Caller, body: ScreeningRequest) -> Screening:
        """Whether a policy names a node; or `stopped`, if a stop covers it.

        With no policy the call goes ahead, so any marks of the node are set.
        """
        assert caller.key
        return Screening(has_policy=await self.requests.screen(caller.key, **dict(body)))

    async def _hold(
        self,
        request: Request,
        review_id: str,
        read_as: Callable[[Caller], Awaitable[Seen]],
        seconds: float,
    ) -> Seen:
        """The caller is identified for each read, so a key that has been revoked claims nothing."""

        async def read() -> Seen:
            header = request.headers["authorization"]
            return await read_as(await self.authenticator.from_header(header))

        return await self.requests.hold(review_id, read, seconds, partial(disconnection, request))
