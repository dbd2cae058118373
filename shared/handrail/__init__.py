"""The Handrail SDK: open a run, mark its steps, and ask a person before acting.

with handrail.Run("refund-desk", user_id=user, run_id=ticket) as run:
    with run.review("refund", {"order": 7, "amount": 40}, editable=True) as approved:
        refund(**approved)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from handrail.errors import Erased, HandrailError, Stopped
    from handrail.runs.approval import AsyncApproval
    from handrail.runs.async_run import AsyncRun
    from handrail.runs.endings import AlreadyDone, AlreadyUsed, Paused, Rejected
    from handrail.runs.result import ToolResult
    from handrail.runs.sync_run import Approval, Run
    from handrail.runs.timeline import Step
    from handrail.runs.worker import ResumeWorker

__all__ = [
    "AlreadyDone",
    "AlreadyUsed",
    "Approval",
    "AsyncApproval",
    "AsyncRun",
    "Erased",
    "HandrailError",
    "Paused",
    "Rejected",
    "ResumeWorker",
    "Run",
    "Step",
    "Stopped",
    "ToolResult",
]

# Every `handrail.*` import passes through here, so each name is loaded on first use.
_HOMES = {
    "AlreadyDone": "runs.endings",
    "AlreadyUsed": "runs.endings",
    "Approval": "runs.sync_run",
    "AsyncApproval": "runs.approval",
    "AsyncRun": "runs.async_run",
    "Erased": "errors",
    "HandrailError": "errors",
    "Paused": "runs.endings",
    "Rejected": "runs.endings",
    "ResumeWorker": "runs.worker",
    "Run": "runs.sync_run",
    "Step": "runs.timeline",
    "Stopped": "errors",
    "ToolResult": "runs.result",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "testing":
            return import_module("handrail.testing")
        if name not in _HOMES:
            raise AttributeError(f"module 'handrail' has no attribute {name!r}")
        return getattr(import_module(f"handrail.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
