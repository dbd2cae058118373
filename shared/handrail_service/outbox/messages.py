"""A message that a change sends. It is stored with the change, in the outbox, and sent later."""

from dataclasses import dataclass, field

from handrail import tracing
from handrail.models import ResumeMessage

EVENTS_LANE = "events"
RESUME_LANE = "resume"


@dataclass(frozen=True, slots=True)
class Outgoing:
    lane: str
    """Who sends it."""
    address: str
    """Where to, within the lane."""
    body: bytes
    subject: str | None = None
    """Lets a later change find the message, and withdraw it while it is unsent."""
    trace: str | None = field(default_factory=tracing.current)

    @classmethod
    def resume(cls, queue: str, message: ResumeMessage) -> "Outgoing":
        return cls(RESUME_LANE, queue, message.model_dump_json().encode())
