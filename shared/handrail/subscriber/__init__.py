"""Watching runs through the gateway, without silently missing an event."""

from handrail.subscriber.client import Gap, Subscriber
from handrail.subscriber.text import TextSoFar

__all__ = ["Gap", "Subscriber", "TextSoFar"]
