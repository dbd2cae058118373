"""The fake's reviews. The test's script stands for the policies and the reviewers."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from handrail import errors, jsontext
from handrail.errors import ApiError
from handrail.models.resumes import ResumeMessage
from handrail.models.review_requests import (
    CancelRequest,
    Decision,
    ReviewAnswer,
    ReviewRequest,
    ReviewResult,
)
from handrail.models.reviews import (
    Outcome,
    OutcomeReport,
    OutcomeStatus,
    Resolution,
    Review,
    ReviewStatus,
)
from handrail.schemas.validator import Validator
from handrail.testing.changes import Changes
from handrail.testing.resumes import Resumes
from handrail.testing.script import Move, Moves, ScriptError

ADDRESS = "http://handrail.invalid"
_OPEN_OUTCOMES = (OutcomeStatus.DISPATCHED, OutcomeStatus.UNKNOWN)


@dataclass
class Entry:
    review: Review
    opening: str | None
    complete_edit: Callable[[Any], Any]
    """Returns an edit as it would run, or raises."""
    facts: dict[str, Any] | None
    """For the test. As in the service, the agent is not shown them."""
    on_end: Callable[[Review], None] = lambda _: None
    claim: str | None = None


def page_of(review_id: str) -> str:
    return f"{ADDRESS}/reviews/{quote(review_id, safe='')}"


class Reviews:
    def __init__(self, moves: Moves, changes: Changes, resumes: Resumes) -> None:
        self.entries: dict[str, Entry] = {}
        self._moves = moves
        self._changes = changes
        self._resumes = resumes

    def get(self, review_id: str) -> Review:
        if review_id not in self.entries:
            raise ApiError(404, "not_found", f"There is no review {review_id}")
        return self.entries[review_id].review

    def matching(self, **fields: Any) -> list[Review]:
        """Oldest first."""
        every = (entry.review for entry in self.entries.values())
        return [r for r in every if all(getattr(r, name) == v for name, v in fields.items())]

    async def once_decided(self, review_id: str, wait: float) -> Review:
        review = self.get(review_id)
        await self._changes.until(lambda: review.status is not ReviewStatus.WAITING, wait)
        return review

    async def request(self, request: ReviewRequest, wait: float) -> ReviewAnswer:
        if not (entry := self.entries.get(request.node_exec_id)):
            entry = self.open(request, lambda edit: _checked(request, edit))
            if queue := request.resume_queue:
                entry.on_end = lambda review: self._resumes.put(queue, self._resume_of(review))
        review = entry.review
        if not jsontext.same(request.input_data, review.original_payload):
            raise ApiError(409, "request_changed", "This review was requested with other data")
        await self.once_decided(review.node_exec_id, wait)
        url = page_of(review.node_exec_id)
        if review.status is ReviewStatus.WAITING:
            return ReviewAnswer(review=review, decision=None, first_use=False, review_url=url)
        review.processed, entry.claim = True, entry.claim or request.claim
        first_use = request.claim is not None and request.claim == entry.claim
        if first_use and request.dispatches and review.status is ReviewStatus.APPROVED:
            self.report(review.node_exec_id, OutcomeReport(status=OutcomeStatus.DISPATCHED))
        return ReviewAnswer(
            review=review, decision=decision_on(review), first_use=first_use, review_url=url
        )

    def open(self, request: ReviewRequest, complete_edit: Callable[[Any], Any]) -> Entry:
        """Make the review, and decide it at once unless the script says to wait."""
        name = request.node_id
        if name not in self._moves:
            move = "answer(...)" if request.kind == "question" else "approve()"
            raise ScriptError(
                f"The agent asked about {name!r}, with {request.input_data!r}, and the test has "
                f"not said what happens. Add, for example, `fake.on({name!r}).{move}`."
            )
        review = _waiting(request, self._revised_by(request))
        entry = Entry(review, request.opening, complete_edit, request.facts)
        self.decide(entry, self._moves.next_for(name))
        self.entries[request.node_exec_id] = entry
        return entry

    def decide(self, entry: Entry, move: Move) -> None:
        review = entry.review
        if move.kind == "wait":
            return
        if move.kind == "reject":
            review.revise = move.revise
            self._end(entry, ReviewStatus.REJECTED, Resolution.REVIEWER, move.message)
            return
        if (move.kind == "answer") != (review.kind == "question"):
            right = "answer(...)" if review.kind == "question" else "approve()"
            raise ScriptError(f"{review.node_id!r} takes `{right}`, and not `{move.kind}`")
        if move.data is not None or move.kind == "answer":
            try:
                review.payload = entry.complete_edit(move.data)
            except errors.HandrailError as error:
                raise ScriptError(f"No reviewer of {review.node_id!r} could: {error}") from None
            review.digest = jsontext.digest(review.payload)
        self._end(entry, ReviewStatus.APPROVED, Resolution.REVIEWER, move.message)

    def cancel(self, review_id: str, reason: str | None = None) -> Review:
        review = self.get(review_id)
        if review.status is ReviewStatus.WAITING:
            review.cancelled_by = "requester"
            reason = reason or "Execution was stopped by user"
            self._end(self.entries[review_id], ReviewStatus.REJECTED, Resolution.CANCELLED, reason)
        return review

    def cancel_run(self, run_id: str, which: CancelRequest) -> list[Review]:
        waiting = self.matching(user_id=which.user_id, graph_exec_id=run_id, status="WAITING")
        ids = [review.node_exec_id for review in waiting]
        if which.opening or which.node_exec_ids is not None:
            made = {id for id in ids if which.opening and self.entries[id].opening == which.opening}
            ids = [id for id in ids if id in made or id in (which.node_exec_ids or ())]
        return [self.cancel(id, which.reason) for id in ids]

    def report(self, review_id: str, report: OutcomeReport) -> Review:
        review = self.get(review_id)
        if review.status is not ReviewStatus.APPROVED:
            raise ApiError(409, "not_approved", f"Review {review_id} is not approved")
        known = review.outcome and review.outcome.status
        if known is None or (known in _OPEN_OUTCOMES and report.status != "dispatched"):
            now = datetime.now(UTC)
            review.outcome = Outcome(status=report.status, message=report.message, reported_at=now)
            review.outcome_unknown = report.status is OutcomeStatus.UNKNOWN
        elif report.status not in (known, *_OPEN_OUTCOMES):
            raise ApiError(409, "outcome_conflict", f"Review {review_id} has ended as {known}")
        return review

    def _end(
        self, entry: Entry, status: ReviewStatus, resolution: Resolution, message: str | None
    ) -> None:
        review = entry.review
        review.status, review.resolution, review.review_message = status, resolution, message
        review.was_edited = not jsontext.same(review.payload, review.original_payload)
        review.reviewed_at = review.updated_at = datetime.now(UTC)
        entry.on_end(review)
        self._changes.announce()

    def _revised_by(self, request: ReviewRequest) -> str | None:
        place = request.model_dump(include={"user_id", "graph_exec_id", "node_id"})
        earlier = self.matching(**place)
        revised = {review.revises for review in earlier}
        sent_back = [r.node_exec_id for r in earlier if r.revise and r.node_exec_id not in revised]
        return request.revises or next(reversed(sent_back), None)

    def _resume_of(self, review: Review) -> ResumeMessage:
        run = {"user_id": review.user_id, "graph_exec_id": review.graph_exec_id}
        fields = review.model_dump(include=set(ResumeMessage.model_fields))
        return ResumeMessage(**fields, waiting=len(self.matching(**run, status="WAITING")))


def decision_on(review: Review) -> Decision:
    return Decision(
        should_proceed=review.status is ReviewStatus.APPROVED,
        message=review.review_message or f"Execution {review.status.lower()} by reviewer",
        review_result=ReviewResult(
            data=review.payload,
            status=review.status,
            message=review.review_message or "",
            processed=review.processed,
            node_exec_id=review.node_exec_id,
        ),
    )


def _checked(request: ReviewRequest, edit: Any) -> Any:
    schema = request.edit_schema
    if request.kind == "question":
        schema = {"type": "string"} if schema is None else schema
    elif not request.editable:
        raise errors.InvalidData("It is not editable")
    if schema and (found := Validator(schema).problems(edit)):
        raise errors.InvalidData(errors.summarise(found))
    return edit


def _waiting(request: ReviewRequest, revises: str | None) -> Review:
    same = {"node_exec_id", "node_id", "user_id", "graph_exec_id", "graph_id", "graph_version"}
    now = datetime.now(UTC)
    return Review(
        **request.model_dump(include={*same, "kind", "edit_schema", "context"}),
        **dict.fromkeys(["review_message", "was_edited", "reviewed_at", "policy", "expires_at"]),
        agent=request.agent or request.graph_id,
        payload=request.input_data,
        original_payload=request.input_data,
        digest=jsontext.digest(request.input_data),
        instructions=request.block_name,
        editable=request.editable or request.kind == "question",
        status=ReviewStatus.WAITING,
        processed=False,
        created_at=now,
        updated_at=now,
        quorum=1,
        votes=[],
        resolution=None,
        outcome=None,
        revises=revises,
    )
