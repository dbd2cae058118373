"""The frames of the gateway's WebSocket."""

from enum import StrEnum
from typing import Any

from handrail.models.base import WireModel


class WSMethod(StrEnum):
    AUTHENTICATE = "authenticate"
    SUBSCRIBE_GRAPH_EXEC = "subscribe_graph_execution"
    SUBSCRIBE_GRAPH_EXECS = "subscribe_graph_executions"
    UNSUBSCRIBE = "unsubscribe"
    HEARTBEAT = "heartbeat"
    GRAPH_EXECUTION_EVENT = "graph_execution_event"
    NODE_EXECUTION_EVENT = "node_execution_event"
    NOTIFICATION = "notification"
    ERROR = "error"


class WSMessage(WireModel):
    """The envelope of every frame."""

    method: WSMethod
    data: dict[str, Any] | list[Any] | str | None = None
    success: bool | None = None
    channel: str | None = None
    error: str | None = None
