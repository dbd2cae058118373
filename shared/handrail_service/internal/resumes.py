"""What the review service must know of a resume message, to tell which keys may take it."""

from handrail.models import ResumeMessage


class AttributedResume(ResumeMessage):
    agent: str | None = None
    """Given only where neither a review nor `graph_id` tells: for an agent that is named `chat`."""
