"""Publishing a run's events."""

from handrail.events.publisher import EventPublisher

__all__ = ["EventPublisher"]
