"""Sending the outbox's reports and withdrawals to the review service."""

import asyncio
from datetime import timedelta

import structlog

from handrail import tracing
from handrail.backoff import backoff
from handrail.errors import ApiError, Unavailable, describe
from handrail.models import OutcomeReport, OutcomeStatus, ReviewStatus
from handrail_service.outbox.consumer import Consumer, Failure, all_at_once, leasing
from handrail_service.storage.database import Row
from handrail_tools.operations.auditing import brief
from handrail_tools.operations.change import (
    REVIEW_LANE,
    TELL_OF_TOOL,
    WITHDRAW,
    WITHDRAW_FOR_ACCOUNT,
)
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.review_link import ReviewLink
from handrail_tools.reviews.commands.withdraw import withdraw_review
from handrail_tools.reviews.requests import is_for_good
from handrail_tools.reviews.storage import LEASE_REPORTS, has_tool_changed
from handrail_tools.schema import outbox

BATCH = 16
POLL_SECONDS = 1.0
SEND_SECONDS = 8.0

log = structlog.get_logger()


class Reporter:
    def __init__(self, store: OperationStore, reviews: ReviewLink) -> None:
        self._store = store
        self._reviews = reviews
        lease = timedelta(seconds=SEND_SECONDS + 2)
        take = leasing(store.database, LEASE_REPORTS, most=BATCH, lease=lease)
        self._consumer = Consumer(outbox, take, all_at_once(self._try_to_send), POLL_SECONDS)
        store.after_commit(self._wake_for)

    async def run(self) -> None:
        await self._consumer.run()

    def _wake_for(self, lanes: list[str]) -> None:
        if REVIEW_LANE in lanes:
            self._consumer.wake()

    async def _try_to_send(self, row: Row) -> Failure | None:
        try:
            async with asyncio.timeout(SEND_SECONDS):
                with tracing.span("report to review", row["trace"]):
                    await self._send(row["address"], row["body"])
        except (Unavailable, TimeoutError) as error:
            return Failure(ascii(describe(error)), backoff(row["attempts"], first=0.5, longest=5))
        except ApiError as refusal:
            log.error("report_refused", operation_id=row["address"], cause=str(refusal))
            pause = None if is_for_good(refusal) else backoff(row["attempts"], 1, longest=300)
            return Failure(ascii(describe(refusal)), pause)
        return None

    async def _send(self, operation_id: str, body: bytes) -> None:
        if body == WITHDRAW:
            await self._withdraw(operation_id)
        elif body == WITHDRAW_FOR_ACCOUNT:
            await self._withdraw_for_account(operation_id)
        elif body == TELL_OF_TOOL:
            await self._tell_of_tool(operation_id)
        else:
            await self._report(operation_id, OutcomeReport.model_validate_json(body))

    async def _tell_of_tool(self, operation_id: str) -> None:
        """It says how things stand now, so the last of several messages leaves the truth."""
        if (changed := await has_tool_changed(self._store.database, operation_id)) is None:
            return
        try:
            await self._reviews.tell_of_tool(operation_id, changed)
        except ApiError as refusal:
            if refusal.status != 404:
                raise
            raise Unavailable("The review", "it is yet to be requested") from None

    async def _withdraw_for_account(self, operation_id: str) -> None:
        """Only the route for a run takes a reason."""
        if call := await self._store.read(operation_id):
            reason = "Withdrawn, as its account has been disconnected or replaced"
            await self._reviews.cancel_run(
                call.session_id, user_id=call.user_id, reason=reason, node_exec_ids=[call.id]
            )
        await self._withdraw(operation_id)

    async def _withdraw(self, operation_id: str) -> None:
        review = await withdraw_review(self._store, self._reviews, operation_id)
        if review and review.status is ReviewStatus.APPROVED:
            message = "The call was cancelled before it ran"
            report = OutcomeReport(
                status=OutcomeStatus.CANCELLED, message=message, never_dispatched=True
            )
            await self._reviews.report_outcome(operation_id, report)

    async def _report(self, operation_id: str, report: OutcomeReport) -> None:
        try:
            await self._reviews.report_outcome(operation_id, report)
        except ApiError as refusal:
            if refusal.status != 413:
                raise
            # A settlement must reach the audit log, however long its note.
            shorter = report.model_copy(update={"message": brief(report.message or "")})
            await self._reviews.report_outcome(operation_id, shorter)
