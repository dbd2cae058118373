"""The frames of the gateway's WebSocket."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import model_validator

from handrail.models.base import Id, WireModel


class WSMethod(StrEnum):
    AUTHENTICATE = "authenticate"
    SUBSCRIBE_GRAPH_EXEC = "subscribe_graph_execution"
    SUBSCRIBE_GRAPH_EXECS = "subscribe_graph_executions"
    UNSUBSCRIBE = "unsubscribe"
    HEARTBEAT = "heartbeat"
    GRAPH_EXECUTION_EVENT = "graph_execution_event"
    NODE_EXECUTION_EVENT = "node_execution_event"
    TEXT_DELTA = "text_delta"
    NOTIFICATION = "notification"
    ERROR = "error"


class WSMessage(WireModel):
    """The envelope of every frame."""

    method: WSMethod
    data: dict[str, Any] | list[Any] | str | None = None
    success: bool | None = None
    channel: str | None = None
    error: str | None = None


class WSPush(WSMessage):
    """An event, or a notification's payload, on its way to a client."""

    method: Literal[
        WSMethod.GRAPH_EXECUTION_EVENT,
        WSMethod.NODE_EXECUTION_EVENT,
        WSMethod.TEXT_DELTA,
        WSMethod.NOTIFICATION,
    ]
    data: dict[str, Any]
    cursor: str
    """Give it as `since` to receive what followed on this channel."""


class WSReply(WSMessage):
    """The answer to a request. The last three keys answer `since`, and are otherwise absent."""

    cursor: str | None = None
    """The place just before the first event that follows."""
    recovered: bool | None = None
    """Whether every event after the given cursor follows. If not, refetch."""
    window_start: datetime | None = None
    """For `start`: every event since this time follows."""


class WSPong(WireModel):
    """The answer to a heartbeat."""

    method: Literal[WSMethod.HEARTBEAT] = WSMethod.HEARTBEAT
    data: Literal["pong"] = "pong"
    success: Literal[True] = True
    cursor: str | None = None
    """Good for all the socket's channels. Absent until the socket has used `since`."""


class _Resumable(WireModel):
    since: str | None = None
    """`now`, `start`, or a cursor."""


class WSAuthenticate(_Resumable):
    """The `data` of `authenticate`. Its `since` is for notifications."""

    token: str


class WSSubscribeGraphExecution(_Resumable):
    """The `data` of `subscribe_graph_execution`."""

    graph_exec_id: Id
    text: bool = False
    """Also send the text so far of each running step, and then each further piece."""


class WSSubscribeGraphExecutions(_Resumable):
    """The `data` of `subscribe_graph_executions`."""

    graph_id: Id


class WSUnsubscribe(WireModel):
    """The `data` of `unsubscribe`. Given both ids, it leaves the run."""

    graph_exec_id: Id | None = None
    graph_id: Id | None = None

    @model_validator(mode="after")
    def _names_a_channel(self) -> Self:
        if self.graph_exec_id is None and self.graph_id is None:
            raise ValueError("Give graph_exec_id or graph_id")
        return self
