"""The review service's routes, as methods."""

from collections.abc import Sequence
from typing import Any

from handrail.errors import ApiError
from handrail.models.review_requests import ReviewAnswer, ReviewDecision, ReviewRequest
from handrail.models.reviews import OutcomeReport, ReportedReview, Review, ReviewPage, ReviewStatus
from handrail.models.votes import ActionItem, ActionRequest, ActionResponse
from handrail.rest import REQUEST_TIMEOUT, RestClient, long_poll, path_segment
from handrail.review.id_prefix import id_prefix_of

_API = "/api/review"


class ReviewClient(RestClient):
    """With a key it requests, reads and cancels; with a user's token it decides.

    With a personal key, it puts that key's `id_prefix` before each review id that lacks it.
    """

    _service = "The review service"
    _url_variable = "HANDRAIL_REVIEW_URL"

    async def request(self, request: ReviewRequest, *, wait: float = 0) -> ReviewAnswer:
        """Get or create a review, holding the answer up to `wait` seconds (at most 60)."""
        # A null `facts` says that looking them up failed, so only what was given is sent.
        given = {name: getattr(request, name) for name in request.model_fields_set}
        answer = await self._request(
            "POST",
            f"{_API}/request",
            given | {"node_exec_id": await self._own(request.node_exec_id)},
            {"wait": wait or None},
            REQUEST_TIMEOUT + wait,
        )
        return ReviewAnswer.model_validate(answer)

    async def wait(
        self, request: ReviewRequest, *, timeout: float | None = None
    ) -> ReviewDecision | None:
        """Get or create a review and wait for its decision; None once `timeout` has passed."""
        answer = await long_poll(
            lambda seconds: self.request(request, wait=seconds),
            lambda answer: answer.decision is not None,
            timeout,
        )
        return decision_in(answer)

    async def status(self, node_exec_id: str, *, wait: float | None = 0) -> ReviewStatus:
        """Once it is decided, or after `wait` seconds; None is no limit. This claims nothing."""
        path = f"{_API}/status/{path_segment(await self._own(node_exec_id))}"

        async def ask(seconds: float) -> ReviewStatus:
            query, timeout = {"wait": seconds}, REQUEST_TIMEOUT + seconds
            return ReviewStatus((await self._request("GET", path, None, query, timeout))["status"])

        return await long_poll(ask, lambda status: status is not ReviewStatus.WAITING, wait)

    async def get(self, node_exec_id: str) -> Review:
        return Review.model_validate(await self._on_item("GET", node_exec_id))

    async def history(self, **filters: Any) -> ReviewPage:
        """One page of `GET /items`, newest first. Pass its `next_cursor` as `cursor` for more."""
        return ReviewPage.model_validate(await self._request("GET", f"{_API}/items", None, filters))

    async def pending(self, *, page: int = 1, page_size: int = 25) -> list[Review]:
        """What waits for this user, newest first."""
        query = {"page": page, "page_size": page_size}
        return _reviews(await self._request("GET", f"{_API}/pending", None, query))

    async def pending_in_run(self, graph_exec_id: str) -> list[Review]:
        """What waits in one of this user's runs, oldest first."""
        return _reviews(await self._request("GET", _run(graph_exec_id)))

    async def decide(self, *items: ActionItem) -> ActionResponse:
        """Vote on reviews. All the votes apply, or none does."""
        body = ActionRequest(reviews=list(items))
        return ActionResponse.model_validate(await self._request("POST", f"{_API}/action", body))

    async def cancel(self, node_exec_id: str) -> Review:
        """Withdraw a review. One that is already decided is returned as it is."""
        return Review.model_validate(await self._on_item("POST", node_exec_id, "/cancel"))

    async def cancel_run(
        self,
        graph_exec_id: str,
        *,
        user_id: str | None = None,
        reason: str | None = None,
        opening: str | None = None,
        node_exec_ids: Sequence[str] | None = None,
    ) -> list[Review]:
        """Withdraw all that waits in a run. A service names its owner. Reviewers see `reason`.

        With `opening` or `node_exec_ids`, only the reviews that either of them picks out.
        """
        body = {
            "user_id": user_id,
            "reason": reason,
            "opening": opening,
            "node_exec_ids": node_exec_ids,
        }
        answer = await self._request("POST", f"{_run(graph_exec_id)}/cancel", body)
        return _reviews(answer["reviews"])

    async def report_outcome(self, node_exec_id: str, report: OutcomeReport) -> ReportedReview:
        """Record the dispatch or the outcome of an approved action."""
        answer = await self._on_item("POST", node_exec_id, "/outcome", report)
        return ReportedReview.model_validate(answer)

    async def _own(self, review_id: str) -> str:
        prefix = await id_prefix_of(
            self._headers.get("Authorization", ""),
            lambda: self._request("GET", "/api/keys/self"),
        )
        return prefix + review_id.removeprefix(prefix)

    async def _on_item(self, method: str, review_id: str, route: str = "", body: Any = None) -> Any:
        if (own := await self._own(review_id)) != review_id:
            try:
                return await self._request(method, _item(own) + route, body)
            except ApiError as refusal:
                # A tool's review is named by its operation, so it has no prefix.
                if refusal.code != "not_found":
                    raise
        return await self._request(method, _item(review_id) + route, body)


async def find_review(client: ReviewClient, node_exec_id: str) -> Review | None:
    try:
        return await client.get(node_exec_id)
    except ApiError as error:
        if error.code == "not_found":
            return None
        raise


def decision_in(answer: ReviewAnswer) -> ReviewDecision | None:
    if answer.decision is None:
        return None
    return ReviewDecision(**dict(answer.decision), first_use=answer.first_use)


def _item(node_exec_id: str) -> str:
    return f"{_API}/items/{path_segment(node_exec_id)}"


def _run(graph_exec_id: str) -> str:
    return f"{_API}/execution/{path_segment(graph_exec_id)}"


def _reviews(answer: list[Any]) -> list[Review]:
    return [Review.model_validate(review) for review in answer]
