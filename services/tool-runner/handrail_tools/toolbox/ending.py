"""How a dispatch of a tool ended."""

from dataclasses import dataclass

from handrail.models import OperationStatus as Status
from handrail.tools.results import Output

SHUTDOWN = "the server shut down while it ran"


@dataclass(frozen=True, slots=True)
class Ending:
    output: Output
    success: bool = False
    by_shutdown: bool = False
    was_sent: bool = True
    crash: str | None = None
    """How its worker ended under it, if it did."""

    @property
    def status(self) -> Status:
        if self.output["type"] == "outcome_unknown":
            return Status.UNKNOWN
        return Status.SUCCEEDED if self.success else Status.FAILED
