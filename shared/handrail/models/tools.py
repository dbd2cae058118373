"""Tool calls and their results."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from handrail.models.base import AgentName, Id, QueueName, RequestModel, WireModel

CHAT = "chat"
"""The `graph_id` of every tool call, and of its review and events."""


class ChatSession(WireModel):
    session_id: str
    user_id: str | None = None


class ToolResponseBase(WireModel):
    """What a tool answers; `output` is this as a JSON string."""

    model_config = ConfigDict(extra="allow")

    type: str
    message: str
    session_id: str | None = None


class ErrorResponse(ToolResponseBase):
    type: str = "error"
    error: str | None = None
    details: dict[str, Any] | None = None


class NeedLoginResponse(ToolResponseBase):
    type: str = "need_login"


class StreamToolOutputAvailable(WireModel):
    type: Literal["tool-output-available"] = "tool-output-available"
    toolCallId: str
    toolName: str
    output: str
    """A JSON string of an object with `type`, `message` and `session_id`."""
    success: bool = True


class ToolCall(RequestModel):
    session_id: Id
    tool_call_id: Id
    name: str
    arguments: dict[str, Any] | str = {}
    context: Any = None
    """Shown to reviewers as the requester's own words."""
    user_id: Id | None = None
    """For a service: whom the call is for."""
    groups: Annotated[list[Id], Field(max_length=10_000)] | None = None
    agent: AgentName | None = None
    """For the service key: the program that is calling. A key has its own."""
    resume_queue: QueueName | None = None
    """For a program: where to announce the call's end, if this request is answered before it."""
    opening: Id | None = None
    """Made up by the caller for one opening of its run. An operation keeps that of its maker."""


class OperationStatus(StrEnum):
    AWAITING_REVIEW = "awaiting_review"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"

    @property
    def is_final(self) -> bool:
        return self not in (self.AWAITING_REVIEW, self.QUEUED, self.RUNNING)


class Progress(WireModel):
    message: str | None = None
    done: int | float | None = None
    total: int | float | None = None


class Operation(WireModel):
    """A stored call."""

    operation_id: str
    """Also the id of its review, if it has one."""
    tool_name: str
    status: OperationStatus
    progress: Progress | None
    result: StreamToolOutputAvailable | None
    """Null until the status is final, and again once retention has dropped it."""
    user_id: str
    agent: str | None = None
    session_id: str
    tool_call_id: str
    arguments: dict[str, Any] | None
    """For a reviewed call, the review's payload. Null once retention has dropped them."""
    reviewed: bool
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    settled_by: str | None
    """The admin who recorded what became of an `unknown` call."""
    erased: bool = False
    """Whether its arguments, progress and result have been removed."""
    opening: str | None = None
    """That of the request that made it."""
    tool_digest: str | None = None
    """Opaque; of the description and schema that its tool had when it was made."""
    tool_version: str | None = None
    connection: str | None = None
    """The connection whose account it acts with."""


class OperationPage(WireModel):
    items: list[Operation]
    next_cursor: str | None


class Settlement(RequestModel):
    """What really became of an `unknown` call."""

    status: Literal["succeeded", "failed"]
    message: str | None = None
