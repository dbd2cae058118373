"""A tool call's result, as a program reads it."""

from dataclasses import dataclass, field
from typing import Any, Self

from handrail import jsontext
from handrail.models import StreamToolOutputAvailable


@dataclass(frozen=True)
class ToolResult:
    success: bool
    type: str
    message: str
    data: Any
    """What a decorated function returned."""
    output: str = field(repr=False)
    """The whole result as JSON text, for a model."""

    @classmethod
    def of(cls, answer: StreamToolOutputAvailable, **changes: Any) -> Self:
        body = jsontext.loads_trusted(answer.output) | changes
        output = jsontext.dumps(body).decode() if changes else answer.output
        return cls(answer.success, body["type"], body["message"], body.get("data"), output)

    @property
    def stopped(self) -> bool:
        """Whether a stop refused the call. Nothing was stored, so it can be repeated later."""
        return self.type == "rejected" and "stopped" in self._body

    @property
    def revise(self) -> bool:
        """Whether a reviewer sent the call back. Make it again, changed as `message` says."""
        return self.type == "rejected" and not self.success and self._body.get("revise") is True

    @property
    def review_message(self) -> str | None:
        """The note of whoever approved the call. A rejection's is in `message`."""
        note = self._body.get("review_message")
        return note if isinstance(note, str) else None

    @property
    def connect_url(self) -> str | None:
        """Where the user must first connect an account. The call can then be repeated."""
        # A tool's own answer may have any type, and must not send the user to a page of its choice.
        is_refusal = self.type == "need_connection" and not self.success
        return self._body.get("connect_url") if is_refusal else None

    @property
    def _body(self) -> dict[str, Any]:
        return dict(jsontext.loads_trusted(self.output))


def met_a_stop(result: ToolResult) -> bool:
    if result.type != "cancelled":
        return result.stopped
    return result._body.get("cancelled_by") == "stop"
