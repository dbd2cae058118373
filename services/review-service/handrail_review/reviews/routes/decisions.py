"""The routes that decide, withdraw and settle reviews."""

from collections import Counter
from dataclasses import dataclass

from starlette.responses import Response

from handrail.errors import ApiError
from handrail.models import (
    ActionItem,
    ActionRequest,
    ActionResponse,
    CancelRequest,
    CancelResponse,
    EditCheck,
    EditCheckRequest,
    Review,
    Settlement,
)
from handrail_review.reviews.commands import withdrawals
from handrail_review.reviews.commands.edits import Edits
from handrail_review.reviews.commands.outcomes import settle
from handrail_review.reviews.commands.votes import Votes
from handrail_review.reviews.storage import lists
from handrail_review.reviews.storage.store import ReviewStore
from handrail_review.reviews.views import show, shown
from handrail_service.identity.agents import own_user
from handrail_service.identity.callers import Caller, Kind
from handrail_service.web.lists import as_array
from handrail_service.web.routes import as_json, invalid, route

USER_OR_PROGRAM = Kind.USER | Kind.PROGRAM


@dataclass(frozen=True)
class DecisionRoutes:
    votes: Votes
    edits: Edits
    store: ReviewStore
    max_items: int
    max_message_length: int

    @route("POST", "/api/review/action", allow=Kind.USER, errors=(400, 404, 409))
    async def decide(self, caller: Caller, body: ActionRequest) -> ActionResponse | Response:
        """Approve or reject reviews. All the items apply, or none does."""
        self._check_items(body.reviews)
        reviews = await self.votes.cast(caller, body.reviews)
        approved = sum(item.approved for item in body.reviews)
        counts = {"approved_count": approved, "rejected_count": len(reviews) - approved}
        results = {"failed_count": 0, "error": None, "reviews": [shown(r, caller) for r in reviews]}
        return as_json(counts | results)

    @route("POST", "/api/review/execution/{graph_exec_id}/cancel", allow=USER_OR_PROGRAM)
    async def cancel_run(
        self, caller: Caller, graph_exec_id: str, body: CancelRequest | None
    ) -> CancelResponse | Response:
        """Reject all that waits in a run. A service names the run's owner."""
        terms = body or CancelRequest()
        owner = terms.user_id or caller.user_id or own_user(caller.key)
        if owner is None:
            raise invalid(["body", "user_id"], "A service must name the run's owner", "missing")
        if caller.user_id not in (None, owner):
            raise ApiError(403, "forbidden", "Only a service may cancel another user's run")
        ended = await withdrawals.cancel_run(self.store, caller, owner, graph_exec_id, terms)
        around = b'{"cancelled_count":%d,"reviews":[' % len(ended), b"]}"
        # It answers a change that has been made, so it must not wait behind searches.
        pages = lists.named(self.store.database, ended)
        return await as_array(pages, lambda review: show(review, caller), around)

    @route("POST", "/api/review/items/{node_exec_id}/cancel", allow=USER_OR_PROGRAM, errors=(404,))
    async def cancel_review(self, caller: Caller, node_exec_id: str) -> Review:
        """Withdraw one review. One that is already decided stays as it is."""
        return show(await withdrawals.cancel_review(self.store, caller, node_exec_id), caller)

    @route("POST", "/api/review/items/{node_exec_id}/check", allow=Kind.USER, errors=(400, 404))
    async def check_review_edit(
        self, caller: Caller, node_exec_id: str, body: EditCheckRequest
    ) -> EditCheck:
        """Say how its tool would complete an edit, and where it would take the review."""
        return await self.edits.check(caller, node_exec_id, body.reviewed_data)

    @route("POST", "/api/review/items/{node_exec_id}/settle", allow=Kind.ADMIN, errors=(404, 409))
    async def settle_outcome(self, caller: Caller, node_exec_id: str, body: Settlement) -> Review:
        """Record what really became of an agent's own action whose outcome is unknown."""
        return show(await settle(self.store, caller, node_exec_id, body), caller)

    def _check_items(self, items: list[ActionItem]) -> None:
        where: list[str | int] = ["body", "reviews"]
        most, longest = self.max_items, self.max_message_length
        if not items:
            raise invalid(where, "At least one review must be provided")
        if len(items) > most:
            raise invalid(where, f"An action may hold at most {most} reviews", "too_long")
        counts = Counter(item.node_exec_id for item in items)
        if repeated := [review_id for review_id, count in counts.items() if count > 1]:
            raise invalid(where, f"Duplicate review IDs found: {', '.join(repeated)}")
        for number, item in enumerate(items):
            if item.revise and item.approved:
                raise invalid([*where, number, "revise"], "Only a rejection can send a review back")
            if item.revise and not (item.message or "").strip():
                problem = "Sending a review back needs a message that says what to change"
                raise invalid([*where, number, "message"], problem, "missing")
            if len(item.message or "") > longest:
                problem = f"A message may have at most {longest} characters"
                raise invalid([*where, number, "message"], problem, "string_too_long")
