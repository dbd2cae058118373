"""The WebSocket gateway: events from RabbitMQ to browsers, with none silently missed."""

from handrail_gateway.manager import ConnectionManager

__all__ = ["ConnectionManager"]
