"""Which sockets hear which channels, and sending to them."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field

from starlette.websockets import WebSocket

from handrail import jsontext
from handrail.models.events import (
    GraphExecutionEvent,
    NodeExecutionEvent,
    NotificationEvent,
    NotificationPayload,
    encode_event,
)
from handrail_gateway import channels
from handrail_gateway.channels import GRAPH, RUN, Channel
from handrail_gateway.events import Entry, parse_event
from handrail_gateway.settings import SocketLimits
from handrail_gateway.sockets import frames
from handrail_gateway.sockets.closing import BadRequest, CloseReason, Refused
from handrail_gateway.sockets.outlet import AsgiOutlet, Backlog, Outlet


@dataclass(slots=True)
class _Socket:
    user_id: str
    outlet: Outlet
    subscriptions: set[Channel] = field(default_factory=set)
    notifications: list[Channel] = field(default_factory=list)


@dataclass(slots=True)
class _Audience:
    label: bytes
    outlets: set[Outlet] = field(default_factory=set)


class ConnectionManager:
    """Routes events to Starlette WebSockets. A slow or dead socket never delays another."""

    def __init__(self, limits: SocketLimits | None = None) -> None:
        self._limits = limits or SocketLimits()
        self.backlog = Backlog(self._limits)
        self.frames_sent = 0
        self.epoch = b""
        self._sockets: dict[WebSocket, _Socket] = {}
        self._socket_counts: dict[str, int] = {}
        self._audiences: dict[Channel, _Audience] = {}
        # Writing a turn's frames together, not between events, keeps the processor's caches warm.
        self._pending: list[tuple[_Audience, list[bytes]]] = []
        self._joining: _Audience | None = None
        self._joined_bytes = 0

    @property
    def channel_count(self) -> int:
        return len(self._audiences)

    async def connect_socket(
        self,
        websocket: WebSocket,
        *,
        user_id: str,
        groups: Iterable[str] = (),
        outlet: Outlet | None = None,
    ) -> None:
        """Accept a socket, unless it comes with its `outlet`, and send it notifications."""
        if outlet is None:
            await websocket.accept()
            outlet = AsgiOutlet(self.backlog, websocket)
            loop = asyncio.get_running_loop()
            outlet.on_close = lambda: loop.call_soon(self.disconnect_socket, websocket)
        count = self._socket_counts.get(user_id, 0)
        if count >= self._limits.max_sockets_per_user:
            outlet.close(CloseReason.TOO_MANY_SOCKETS)
            raise Refused(CloseReason.TOO_MANY_SOCKETS)
        self._socket_counts[user_id] = count + 1
        self._sockets[websocket] = _Socket(user_id, outlet)
        self.set_notifications(websocket, channels.notifications_of(user_id, groups))

    def disconnect_socket(self, websocket: WebSocket, *, user_id: str | None = None) -> None:
        """Forget a socket and its subscriptions. Its user is known, so `user_id` is optional."""
        if socket := self._sockets.pop(websocket, None):
            for channel in (*socket.subscriptions, *socket.notifications):
                self._leave(channel, socket.outlet)
            self._socket_counts[socket.user_id] -= 1
            if not self._socket_counts[socket.user_id]:
                del self._socket_counts[socket.user_id]
            socket.outlet.close()

    async def subscribe_graph_exec(
        self, *, user_id: str, graph_exec_id: str, websocket: WebSocket
    ) -> str | None:
        """Send the socket a run's events. Returns the channel's label."""
        return self._subscribe(websocket, (RUN, user_id, graph_exec_id))

    async def subscribe_graph_execs(
        self, *, user_id: str, graph_id: str, websocket: WebSocket
    ) -> str | None:
        """Send the socket the run events of all a graph's runs. Returns the channel's label."""
        return self._subscribe(websocket, (GRAPH, user_id, graph_id))

    async def unsubscribe_graph_exec(
        self, *, user_id: str, graph_exec_id: str, websocket: WebSocket
    ) -> str | None:
        """Returns the channel's label, or None if the socket was not subscribed."""
        return self._unsubscribe(websocket, (RUN, user_id, graph_exec_id))

    async def unsubscribe_graph_execs(
        self, *, user_id: str, graph_id: str, websocket: WebSocket
    ) -> str | None:
        """Returns the channel's label, or None if the socket was not subscribed."""
        return self._unsubscribe(websocket, (GRAPH, user_id, graph_id))

    async def send_execution_update(
        self, exec_event: GraphExecutionEvent | NodeExecutionEvent | Entry
    ) -> int:
        """Send an event to its channels. Returns the number of frames."""
        if isinstance(exec_event, Entry):
            return self._send(exec_event)
        return await self._send_now(jsontext.dumps(jsontext.plain(exec_event, max_depth=200)))

    async def send_notification(
        self,
        *,
        payload: NotificationPayload | Entry,
        user_id: str | None = None,
        group: str | None = None,
    ) -> int:
        """Send a payload to each socket of a user, or of a group. Returns the number of frames."""
        if isinstance(payload, Entry):
            return self._send(payload)
        event = NotificationEvent(user_id=user_id, group=group, payload=payload)
        return await self._send_now(encode_event(event))

    def flush(self) -> None:
        """Write the stream's entries that were sent. Call it before any other task runs."""
        pending, self._pending, self._joining = self._pending, [], None
        for audience, joined in pending:
            data = b"".join(joined)
            for outlet in audience.outlets:
                outlet.send(data)

    def set_notifications(self, websocket: WebSocket, wanted: list[Channel]) -> None:
        socket = self._sockets[websocket]
        for channel in socket.notifications:
            self._leave(channel, socket.outlet)
        socket.notifications = wanted
        for channel in wanted:
            self._join(channel, socket.outlet)

    def check_room(self, websocket: WebSocket, channel: Channel) -> None:
        held, most = (
            self._sockets[websocket].subscriptions,
            self._limits.max_subscriptions_per_socket,
        )
        if len(held) >= most and channel not in held:
            raise BadRequest(f"Subscription limit reached: a socket may have {most}")

    def close_all(self, reason: CloseReason) -> None:
        for socket in self._sockets.values():
            socket.outlet.close(reason)

    def _subscribe(self, websocket: WebSocket, channel: Channel) -> str | None:
        self.check_room(websocket, channel)
        socket = self._sockets[websocket]
        socket.subscriptions.add(channel)
        self._join(channel, socket.outlet)
        return channels.label(channel)

    def _unsubscribe(self, websocket: WebSocket, channel: Channel) -> str | None:
        socket = self._sockets.get(websocket)
        if socket is None or channel not in socket.subscriptions:
            return None
        socket.subscriptions.remove(channel)
        self._leave(channel, socket.outlet)
        return channels.label(channel)

    def _join(self, channel: Channel, outlet: Outlet) -> None:
        if channel not in self._audiences:
            self._audiences[channel] = _Audience(frames.encoded_label(channel))
        self._audiences[channel].outlets.add(outlet)

    def _leave(self, channel: Channel, outlet: Outlet) -> None:
        outlets = self._audiences[channel].outlets
        outlets.remove(outlet)
        if not outlets:
            del self._audiences[channel]

    async def _send_now(self, event: bytes) -> int:
        sent = self._send(parse_event(event))
        self.flush()
        # Give the sockets' writers their turn.
        await asyncio.sleep(0)
        return sent

    def _send(self, entry: Entry) -> int:
        sent = 0
        for channel in entry.channels:
            if audience := self._audiences.get(channel):
                frame = frames.push(entry, audience.label, self.epoch)
                # Only neighbours are joined, so that each socket sees the stream's order.
                if audience is self._joining and self._joined_bytes < frames.WRITE_BYTES:
                    self._pending[-1][1].append(frame)
                    self._joined_bytes += len(frame)
                else:
                    self._pending.append((audience, [frame]))
                    self._joining, self._joined_bytes = audience, len(frame)
                sent += len(audience.outlets)
        self.frames_sent += sent
        return sent
