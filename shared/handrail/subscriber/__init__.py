"""Watching runs through the gateway, without silently missing an event."""

from handrail.subscriber.client import Gap, Subscriber

__all__ = ["Gap", "Subscriber"]
