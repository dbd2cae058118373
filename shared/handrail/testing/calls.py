"""The fake's tool calls: stored, reviewed, and run at most once."""

import asyncio
import uuid
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from handrail.errors import ApiError
from handrail.models import (
    Operation,
    OutcomeReport,
    OutcomeStatus,
    ResumeMessage,
    Review,
    ReviewRequest,
    ReviewStatus,
    StreamToolOutputAvailable,
    ToolCall,
)
from handrail.models import OperationStatus as Status
from handrail.models.tools import CHAT
from handrail.runs.result import ToolResult
from handrail.testing import toolbox
from handrail.testing.changes import Changes
from handrail.testing.resumes import Resumes
from handrail.testing.reviews import Reviews, decision_on, page_of
from handrail.testing.toolbox import Accepted, Toolbox
from handrail.tools import ToolError, results
from handrail.tools.given import as_object, fingerprint
from handrail.tools.results import Output


@dataclass
class Call:
    """A call that reached its tool."""

    name: str
    arguments: dict[str, Any]
    """As it ran: with its defaults, and any edit."""
    user_id: str | None
    run_id: str
    result: ToolResult | None = None
    """None while it runs."""


@dataclass
class _Stored:
    operation: Operation
    accepted: Accepted
    resume_queue: str | None = None


class Calls:
    def __init__(
        self, tools: Toolbox, reviews: Reviews, changes: Changes, resumes: Resumes
    ) -> None:
        self.ran: list[Call] = []
        self.running: set[asyncio.Task[None]] = set()
        self._tools = tools
        self._reviews = reviews
        self._changes = changes
        self._resumes = resumes
        self._stored: dict[str, _Stored] = {}

    def matching(self, **fields: Any) -> list[Operation]:
        """Oldest first."""
        every = (stored.operation for stored in self._stored.values())
        return [o for o in every if all(getattr(o, name) == v for name, v in fields.items())]

    async def get(self, operation_id: str, wait: float = 0) -> Operation:
        if operation_id not in self._stored:
            raise ApiError(404, "not_found", f"There is no operation {operation_id}")
        operation = self._stored[operation_id].operation
        await self._changes.until(lambda: operation.status.is_final, wait)
        return operation

    async def cancel(self, operation_id: str) -> Operation:
        """A call that has started is left to end."""
        operation = await self.get(operation_id)
        if operation.status is Status.AWAITING_REVIEW:
            self._reviews.cancel(operation_id, "The call was cancelled")
        return operation

    async def call(self, call: ToolCall) -> StreamToolOutputAvailable:
        if earlier := self._earlier(call):
            return self._answer(earlier, call, "operation_in_progress")
        accepted = self._tools.accept(call, uuid.uuid4().hex)
        if not isinstance(accepted, Accepted):
            return _result(call, accepted)
        if not self._tools.is_stored(accepted.tool):
            return await self._run(accepted)
        is_reviewed = self._tools.is_reviewed(accepted.tool)
        try:
            facts = await toolbox.facts_of(accepted) if is_reviewed else None
        except ToolError as refusal:
            return _result(call, results.raised(call.name, refusal))
        stored = self._earlier(call) or self._store(accepted, is_reviewed, facts)
        if stored.operation.status is Status.RUNNING and not accepted.tool.is_long_running:
            await self._changes.until(lambda: stored.operation.status.is_final, None)
        return self._answer(stored, call, "operation_started")

    def _earlier(self, call: ToolCall) -> _Stored | None:
        place = call.model_dump(include={"user_id", "session_id", "tool_call_id"})
        for operation in self.matching(**place):
            stored = self._stored[operation.operation_id]
            if fingerprint(stored.accepted.call) != fingerprint(call):
                detail = "This tool_call_id was already used in this session, for another call"
                raise ApiError(409, "call_changed", detail)
            return stored
        return None

    def _store(self, accepted: Accepted, is_reviewed: bool, facts: Any) -> _Stored:
        call, operation_id = accepted.call, accepted.context.idempotency_key
        operation = Operation(
            **call.model_dump(
                include={"user_id", "agent", "session_id", "tool_call_id", "opening"}
            ),
            **dict.fromkeys(["progress", "result", "started_at", "finished_at", "settled_by"]),
            operation_id=operation_id,
            tool_name=call.name,
            status=Status.AWAITING_REVIEW,
            arguments=accepted.arguments.data,
            reviewed=is_reviewed,
            created_at=datetime.now(UTC),
        )
        stored = _Stored(operation, accepted)
        if is_reviewed:
            entry = self._reviews.open(
                _review_request(accepted, facts),
                lambda edit: accepted.tool._validate_arguments(as_object(edit, {})).data,
            )
            entry.on_end = lambda review: self._follow(stored, review)
            self._follow(stored, entry.review)
        else:
            self._start(stored, accepted, {})
        self._stored[operation_id] = stored
        return stored

    def _follow(self, stored: _Stored, review: Review) -> None:
        call, note = stored.accepted.call, review.review_message
        if review.status is ReviewStatus.APPROVED:
            arguments = stored.accepted.tool._validate_arguments(review.payload)
            remarks: Output = {"review_message": note} if note else {}
            if review.was_edited:
                remarks |= {"arguments": review.payload, "was_edited": True}
            stored.operation.arguments = review.payload
            self._start(stored, replace(stored.accepted, arguments=arguments), remarks)
        elif review.cancelled_by:
            self._end(
                stored, Status.CANCELLED, _result(call, {"type": "cancelled", "message": note})
            )
        elif review.status is ReviewStatus.REJECTED:
            message = decision_on(review).message
            output: Output = {
                "type": "rejected",
                "message": message,
                "resolution": review.resolution,
            }
            if review.revise:
                output = results.sent_back(call.name, message)
            self._end(stored, Status.REJECTED, _result(call, output))

    def _start(self, stored: _Stored, accepted: Accepted, remarks: Output) -> None:
        async def run_to_its_end() -> None:
            result = await self._run(accepted, remarks)
            status = Status.SUCCEEDED if result.success else Status.FAILED
            if ToolResult.of(result).type == "outcome_unknown":
                status = Status.UNKNOWN
            if operation.reviewed:
                report = OutcomeReport(status=OutcomeStatus(status))
                self._reviews.report(operation.operation_id, report)
            self._end(stored, status, result)

        operation = stored.operation
        operation.status, operation.started_at = Status.RUNNING, datetime.now(UTC)
        self.running.add(task := asyncio.create_task(run_to_its_end()))
        task.add_done_callback(self.running.discard)

    async def _run(
        self, accepted: Accepted, remarks: Output | None = None
    ) -> StreamToolOutputAvailable:
        call = accepted.call
        self.ran.append(
            ran := Call(call.name, accepted.arguments.data, call.user_id, call.session_id)
        )
        output, success = await toolbox.run(accepted)
        result = _result(call, output | (remarks or {}), success)
        ran.result = ToolResult.of(result)
        return result

    def _end(self, stored: _Stored, status: Status, result: StreamToolOutputAvailable) -> None:
        operation = stored.operation
        operation.status, operation.result = status, result
        operation.finished_at = datetime.now(UTC)
        if stored.resume_queue:
            message = ResumeMessage(
                user_id=operation.user_id,
                graph_id=operation.agent or CHAT,
                graph_version=1,
                graph_exec_id=operation.session_id,
                node_exec_id=operation.operation_id,
                status=ReviewStatus.APPROVED if operation.started_at else ReviewStatus.REJECTED,
                waiting=0,
            )
            self._resumes.put(stored.resume_queue, message)
        self._changes.announce()

    def _answer(self, stored: _Stored, call: ToolCall, kind: str) -> StreamToolOutputAvailable:
        operation = stored.operation
        if operation.result:
            return operation.result
        stored.resume_queue = call.resume_queue or stored.resume_queue
        output: Output = {
            "type": kind,
            "message": f"{call.name} is {operation.status}. Do not call it again.",
            "operation_id": operation.operation_id,
            "tool_name": call.name,
            "status": operation.status,
        }
        if operation.status is Status.AWAITING_REVIEW:
            output["review_url"] = page_of(operation.operation_id)
        return _result(call, output, success=True)


def _result(call: ToolCall, output: Output, success: bool = False) -> StreamToolOutputAvailable:
    return results.result(output, call.name, call.session_id, call.tool_call_id, success)


def _review_request(accepted: Accepted, facts: Any) -> ReviewRequest:
    call = accepted.call
    return ReviewRequest(
        **call.model_dump(include={"user_id", "agent", "context", "opening"}),
        node_id=call.name,
        node_exec_id=accepted.context.idempotency_key,
        graph_exec_id=call.session_id,
        graph_id=CHAT,
        input_data=accepted.arguments.data,
        block_name=call.name,
        editable=True,
        edit_schema=accepted.tool.parameters,
        facts=facts,
    )
