"""The models that programs use. Those of other routes are in the modules beside this one."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from handrail.models.agents import (
        AgentActivity,
        AgentPage,
        Key,
        KeyPage,
        KeyRequest,
        NewKey,
        Stop,
        StopPage,
        StopRequest,
    )
    from handrail.models.audit import AuditEvent, AuditPage, AuditRecord, Delivery, DeliveryPage
    from handrail.models.base import ErrorBody
    from handrail.models.erasures import (
        ErasedCounts,
        Erasure,
        ErasurePage,
        ErasureRequest,
        Remainder,
    )
    from handrail.models.events import (
        Event,
        EventsAccepted,
        ExecutionEventType,
        ExecutionStatus,
        GraphExecutionEvent,
        NodeExecutionEvent,
        NotificationEvent,
        NotificationPayload,
        TextDeltaEvent,
    )
    from handrail.models.grants import Grant, GrantTerms
    from handrail.models.resumes import ResumeMessage
    from handrail.models.review_requests import (
        CancelRequest,
        CancelResponse,
        Decision,
        ReviewAnswer,
        ReviewDecision,
        ReviewRequest,
        ReviewResult,
    )
    from handrail.models.reviews import (
        Edit,
        Mark,
        Outcome,
        OutcomeReport,
        OutcomeStatus,
        Resolution,
        Review,
        ReviewPage,
        ReviewStatus,
        Stage,
        Vote,
    )
    from handrail.models.runs import RunDetail, RunPage, RunSnapshot, RunSummary
    from handrail.models.socket import (
        WSAuthenticate,
        WSMessage,
        WSMethod,
        WSPong,
        WSPush,
        WSReply,
        WSSubscribeGraphExecution,
        WSSubscribeGraphExecutions,
        WSUnsubscribe,
    )
    from handrail.models.tools import (
        ChatSession,
        ErrorResponse,
        NeedLoginResponse,
        Operation,
        OperationPage,
        OperationStatus,
        Progress,
        Settlement,
        StreamToolOutputAvailable,
        ToolCall,
        ToolResponseBase,
    )
    from handrail.models.votes import (
        ActionItem,
        ActionRequest,
        ActionResponse,
        EditCheck,
        EditCheckRequest,
    )

__all__ = [
    "ActionItem",
    "ActionRequest",
    "ActionResponse",
    "AgentActivity",
    "AgentPage",
    "AuditEvent",
    "AuditPage",
    "AuditRecord",
    "CancelRequest",
    "CancelResponse",
    "ChatSession",
    "Decision",
    "Delivery",
    "DeliveryPage",
    "Edit",
    "EditCheck",
    "EditCheckRequest",
    "ErasedCounts",
    "Erasure",
    "ErasurePage",
    "ErasureRequest",
    "ErrorBody",
    "ErrorResponse",
    "Event",
    "EventsAccepted",
    "ExecutionEventType",
    "ExecutionStatus",
    "Grant",
    "GrantTerms",
    "GraphExecutionEvent",
    "Key",
    "KeyPage",
    "KeyRequest",
    "Mark",
    "NeedLoginResponse",
    "NewKey",
    "NodeExecutionEvent",
    "NotificationEvent",
    "NotificationPayload",
    "Operation",
    "OperationPage",
    "OperationStatus",
    "Outcome",
    "OutcomeReport",
    "OutcomeStatus",
    "Progress",
    "Remainder",
    "Resolution",
    "ResumeMessage",
    "Review",
    "ReviewAnswer",
    "ReviewDecision",
    "ReviewPage",
    "ReviewRequest",
    "ReviewResult",
    "ReviewStatus",
    "RunDetail",
    "RunPage",
    "RunSnapshot",
    "RunSummary",
    "Settlement",
    "Stage",
    "Stop",
    "StopPage",
    "StopRequest",
    "StreamToolOutputAvailable",
    "TextDeltaEvent",
    "ToolCall",
    "ToolResponseBase",
    "Vote",
    "WSAuthenticate",
    "WSMessage",
    "WSMethod",
    "WSPong",
    "WSPush",
    "WSReply",
    "WSSubscribeGraphExecution",
    "WSSubscribeGraphExecutions",
    "WSUnsubscribe",
]

# Building every model would double the time that a tool's worker takes to start. So a name is
# looked for on first use, in the modules that programs most often need first.
_MODULES = (
    "base",
    "tools",
    "events",
    "reviews",
    "review_requests",
    "grants",
    "votes",
    "resumes",
    "socket",
    "agents",
    "runs",
    "audit",
    "erasures",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'handrail.models' has no attribute {name!r}")
        modules = (import_module(f"handrail.models.{each}") for each in _MODULES)
        globals()[name] = next(getattr(each, name) for each in modules if hasattr(each, name))
        return globals()[name]
