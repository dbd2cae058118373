"""Which sockets hear which channels, and sending to them."""

from collections import Counter
from dataclasses import dataclass, field

from handrail_gateway.channels import Channel, text_of
from handrail_gateway.events import Entry
from handrail_gateway.settings import SocketLimits
from handrail_gateway.sockets import frames
from handrail_gateway.sockets.closing import BadRequest, CloseReason, Refused
from handrail_gateway.sockets.outlet import Backlog, Outlet


@dataclass(slots=True)
class _Member:
    user_id: str
    subscriptions: dict[Channel, bool] = field(default_factory=dict)
    """Whether each also has text."""
    notifications: list[Channel] = field(default_factory=list)


@dataclass(slots=True)
class _Audience:
    label: bytes
    outlets: set[Outlet] = field(default_factory=set)


class Router:
    """Nothing here waits, so no socket can subscribe between a `send` and its `flush`."""

    def __init__(self, limits: SocketLimits) -> None:
        self.backlog = Backlog(limits)
        self.frames_sent = 0
        self.epoch = b""
        self._limits = limits
        self._members: dict[Outlet, _Member] = {}
        self._sockets_of: Counter[str] = Counter()
        self._audiences: dict[Channel, _Audience] = {}
        # Writing many events' frames at once, and not one by one, keeps the CPU's caches warm.
        self._pending: list[tuple[_Audience, list[bytes]]] = []
        self._joining: _Audience | None = None
        self._joined_bytes = 0

    @property
    def channel_count(self) -> int:
        return len(self._audiences)

    def add(self, outlet: Outlet, user_id: str) -> None:
        if self._sockets_of[user_id] >= self._limits.max_sockets_per_user:
            outlet.close(CloseReason.TOO_MANY_SOCKETS)
            raise Refused(CloseReason.TOO_MANY_SOCKETS)
        self._sockets_of[user_id] += 1
        self._members[outlet] = _Member(user_id)

    def remove(self, outlet: Outlet) -> None:
        if member := self._members.get(outlet):
            for channel in list(member.subscriptions):
                self.unsubscribe(outlet, channel)
            self.set_notifications(outlet, [])
            del self._members[outlet]
            self._sockets_of[member.user_id] -= 1
            if not self._sockets_of[member.user_id]:
                del self._sockets_of[member.user_id]

    def set_notifications(self, outlet: Outlet, wanted: list[Channel]) -> None:
        member = self._members[outlet]
        for channel in member.notifications:
            self._leave(channel, outlet)
        member.notifications = wanted
        for channel in wanted:
            self._join(channel, outlet)

    def check_room(self, outlet: Outlet, channel: Channel) -> None:
        held, most = self._members[outlet].subscriptions, self._limits.max_subscriptions_per_socket
        if len(held) >= most and channel not in held:
            raise BadRequest(f"Subscription limit reached: a socket may have {most}")

    def subscribe(self, outlet: Outlet, channel: Channel) -> None:
        self.check_room(outlet, channel)
        self._members[outlet].subscriptions.setdefault(channel, False)
        self._join(channel, outlet)

    def has_text(self, outlet: Outlet, run: Channel) -> bool:
        return self._members[outlet].subscriptions[run]

    def set_text(self, outlet: Outlet, run: Channel, wanted: bool) -> None:
        """Add text to a subscription, or take it away."""
        if wanted != self.has_text(outlet, run):
            self._members[outlet].subscriptions[run] = wanted
            (self._join if wanted else self._leave)(text_of(run), outlet)

    def unsubscribe(self, outlet: Outlet, channel: Channel) -> bool:
        """False if the socket was not subscribed."""
        subscriptions = self._members[outlet].subscriptions
        if channel not in subscriptions:
            return False
        self.set_text(outlet, channel, False)
        del subscriptions[channel]
        self._leave(channel, outlet)
        return True

    def send(self, entry: Entry) -> int:
        """Frame an event for its channels, and return how many sockets `flush` will write it to."""
        sent = 0
        for channel in entry.channels:
            if audience := self._audiences.get(channel):
                sent += self._queue(audience, frames.push(entry, audience.label, self.epoch))
        return sent

    def send_text(self, channel: Channel, data: bytes, position: int) -> None:
        if audience := self._audiences.get(channel):
            self._queue(audience, frames.text_push(data, audience.label, self.epoch, position))

    def flush(self) -> None:
        """Write what was sent. Call it before any other task runs."""
        pending, self._pending, self._joining = self._pending, [], None
        for audience, joined in pending:
            data = b"".join(joined)
            for outlet in audience.outlets:
                outlet.send(data)

    def close_all(self, reason: CloseReason) -> None:
        for outlet in self._members:
            outlet.close(reason)

    def _queue(self, audience: _Audience, frame: bytes) -> int:
        # Only consecutive frames are joined, so that each socket sees the stream's order.
        if audience is self._joining and self._joined_bytes < frames.WRITE_BYTES:
            self._pending[-1][1].append(frame)
            self._joined_bytes += len(frame)
        else:
            self._pending.append((audience, [frame]))
            self._joining, self._joined_bytes = audience, len(frame)
        sockets = len(audience.outlets)
        self.frames_sent += sockets
        return sockets

    def _join(self, channel: Channel, outlet: Outlet) -> None:
        if channel not in self._audiences:
            self._audiences[channel] = _Audience(frames.encoded_label(channel))
        self._audiences[channel].outlets.add(outlet)

    def _leave(self, channel: Channel, outlet: Outlet) -> None:
        outlets = self._audiences[channel].outlets
        outlets.remove(outlet)
        if not outlets:
            del self._audiences[channel]
