"""Asking for a review or an answer, waiting for it, and taking the approval."""

import asyncio
import uuid
from typing import Any, Literal, TypedDict

from pydantic import ValidationError

from handrail import errors, jsontext
from handrail.errors import ApiError, InvalidData
from handrail.models import (
    ExecutionStatus,
    OutcomeStatus,
    Review,
    ReviewAnswer,
    ReviewRequest,
    ReviewStatus,
)
from handrail.review.client import find_review
from handrail.runs.approval import AsyncApproval
from handrail.runs.clients import Clients
from handrail.runs.endings import AlreadyDone, AlreadyUsed, Paused, Rejected
from handrail.runs.revisions import Revisions
from handrail.runs.timeline import Step, Timeline
from handrail.runs.waits import Waits


class QuestionOptions(TypedDict, total=False):
    key: str
    """Tells apart those of one name in one run, such as those in a loop."""
    instructions: str
    context: Any
    expires_in: float
    require_policy: bool


class ReviewOptions(QuestionOptions, total=False):
    editable: bool
    edit_schema: dict[str, Any]


class Reviews:
    def __init__(
        self, clients: Clients, timeline: Timeline, waits: Waits, cleanup_seconds: float
    ) -> None:
        self._clients = clients
        self._timeline = timeline
        self._waits = waits
        self._cleanup_seconds = cleanup_seconds
        self._used_without_key: set[str] = set()
        self._revisions = Revisions()
        self._approvals: list[AsyncApproval] = []
        self._unanswered: dict[str, ReviewRequest] = {}
        """By review, a claim that may have won although its caller never heard so."""

    async def review(self, name: str, data: Any, options: ReviewOptions) -> AsyncApproval:
        _refuse_unknown("review", options.keys() - ReviewOptions.__optional_keys__)
        fields = {"editable": "edit_schema" in options, **options}
        answer = await self._approved(self._request("review", name, data, fields))
        review = answer.review
        if options.get("key") is None:
            self._check_keyless(name, answer)
        if not answer.first_use:
            raise _used(review)
        approval = self._approval_of(review)
        step = Step(review.node_exec_id, name, review.payload)
        await self._timeline.show_step(step, ExecutionStatus.RUNNING)
        return approval

    async def report_unused(self) -> None:
        """As the opening ends: each approval that it took, and never acted on."""
        await asyncio.gather(*(approval.lapse() for approval in self._approvals))
        for claim in list(self._unanswered.values()):
            # Repeating a claim shows whether it won. But it would take an unclaimed approval, so
            # first check that someone has claimed it.
            outcome = (await self._clients.reviews.get(claim.node_exec_id)).outcome
            if outcome and outcome.status is OutcomeStatus.DISPATCHED:
                answer = await self._clients.reviews.request(claim)
                if answer.first_use:
                    await self._approval_of(answer.review).lapse()

    @property
    def may_have_unused(self) -> bool:
        return bool(self._unanswered) or any(each.is_unused for each in self._approvals)

    def _approval_of(self, review: Review) -> AsyncApproval:
        approval = AsyncApproval(
            review, self._clients.reviews, self._timeline, self._waits, self._cleanup_seconds
        )
        self._approvals = [*(each for each in self._approvals if each.is_unused), approval]
        return approval

    async def ask(
        self, name: str, question: Any, schema: dict[str, Any] | None, options: QuestionOptions
    ) -> Any:
        """A question is a review whose approval carries the answer. Every attempt gets that."""
        _refuse_unknown("ask", options.keys() - QuestionOptions.__optional_keys__)
        request = self._request("question", name, question, {"edit_schema": schema, **options})
        review = (await self._approved(request)).review
        step = Step(review.node_exec_id, name, review.original_payload)
        step.output = review.payload
        await self._timeline.end_step(step)
        return review.payload

    def _check_keyless(self, name: str, answer: ReviewAnswer) -> None:
        """A repeat must not raise `AlreadyDone`, which a loop would skip as if it had acted."""
        if name in self._used_without_key and not answer.first_use:
            advice = "Give each review of that name its own `key`."
            message = f"This run has used its approval of {name!r}. {advice}"
            raise AlreadyUsed(message, answer.review)
        if answer.first_use or _has_succeeded(answer.review):
            self._used_without_key.add(name)

    async def _approved(self, request: ReviewRequest) -> ReviewAnswer:
        """Wait for the approval, and claim it; or raise `Rejected` or `Paused`."""
        request, answer = await self._open(request)
        decision = None
        while decision is None:  # Again only if a restored database has lost the decision.
            await self._wait(answer)
            # Claimed only now: a wait that outlived this process would take the approval with it.
            answer = await self._claim(request)
            review, decision = answer.review, answer.decision
        if not decision.should_proceed:
            if review.revise:
                self._revisions.note(request.node_exec_id, review.node_exec_id)
            rejected = Rejected(decision.message, review)
            step = Step(review.node_exec_id, review.node_id, review.payload)
            await self._timeline.end_step(step, rejected)
            raise rejected
        return answer

    async def _claim(self, request: ReviewRequest) -> ReviewAnswer:
        if (claim := self._unanswered.pop(request.node_exec_id, None)) is None:
            acts = request.kind == "approval"
            fields = {"claim": uuid.uuid4().hex, "will_report": acts, "dispatches": acts}
            claim = request.model_copy(update=fields)
        try:
            return await self._clients.reviews.request(claim)
        except BaseException as error:
            if not (isinstance(error, ApiError) and error.status < 500):
                self._unanswered.setdefault(request.node_exec_id, claim)
            raise

    def _request(
        self, kind: Literal["review", "question"], name: str, data: Any, fields: dict[str, Any]
    ) -> ReviewRequest:
        timeline = self._timeline
        try:
            return ReviewRequest(
                user_id=timeline.user_id,
                graph_id=timeline.graph_id,
                graph_version=timeline.graph_version,
                graph_exec_id=timeline.run_id,
                node_id=name,
                node_exec_id=timeline.id_for(kind, name, fields.pop("key", None)),
                input_data=jsontext.plain(data),
                block_name=fields.pop("instructions", name),
                resume_queue=self._waits.resume_queue,
                will_wait=self._waits.pause_after != 0,
                opening=timeline.opening,
                agent=timeline.agent_unless_implied,
                kind="question" if kind == "question" else "approval",
                **fields,
            )
        except ValidationError as error:
            raise InvalidData(f"Invalid {kind}: {errors.explain(error)}") from None

    async def _open(self, request: ReviewRequest) -> tuple[ReviewRequest, ReviewAnswer]:
        """Get or create the review, or its successor if it has been sent back."""
        client = self._clients.reviews
        await self._timeline.let_steps_arrive()
        while True:
            review_id, revises = self._revisions.latest(request.node_exec_id)
            if revises:
                request = request.model_copy(update={"node_exec_id": review_id, "revises": revises})
            try:
                return request, await self._waits.create(client.request(request))
            except ApiError as error:
                if error.code != "request_changed":
                    raise
                earlier = await find_review(client, review_id)
                if not (earlier and earlier.revise):
                    detail = (
                        f"This run has already asked for {request.node_id!r} with other data. "
                        "Repeat that data to continue, or give a new `key` to ask for another "
                        "review."
                    )
                    raise ApiError(error.status, error.code, detail) from None
                self._revisions.note(review_id, earlier.node_exec_id)

    async def _wait(self, answer: ReviewAnswer) -> None:
        review_id, pause_after = answer.review.node_exec_id, self._waits.pause_after
        if answer.decision is None:
            await self._waits.begin(answer.review)
            if pause_after == 0 or await self._still_waits(review_id, pause_after):
                raise Paused(review_id, answer.review_url)
        await self._waits.end(review_id)

    async def _still_waits(self, review_id: str, after: float | None) -> bool:
        try:
            return await self._clients.reviews.status(review_id, wait=after) is ReviewStatus.WAITING
        except ApiError as refusal:
            if refusal.code != "not_found":
                raise
            return False  # Asking again makes it anew, or says why not.


def _refuse_unknown(method: str, unknown: set[str]) -> None:
    if unknown:
        raise TypeError(f"{method}() got an unexpected keyword argument {min(unknown)!r}")


def _has_succeeded(review: Review) -> bool:
    return review.outcome is not None and review.outcome.status is OutcomeStatus.SUCCEEDED


def _used(review: Review) -> AlreadyUsed:
    if _has_succeeded(review):
        message = (
            f"An earlier attempt has already done {review.node_id!r}. "
            "To ask again, give a new `run_id` or `key`."
        )
        return AlreadyDone(message, review)
    status = review.outcome.status if review.outcome else "nothing"
    message = (
        f"Another attempt took the approval of {review.node_id!r}, and reported "
        f"{status}. Check what it did before asking again with a new `key`."
    )
    return AlreadyUsed(message, review)
