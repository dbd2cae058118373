"""The replay window: recent events by channel, and what a cursor means. No I/O and no clock.

What it holds and what it drops as a repeat depend only on the stream's contents, so replicas agree.
Even time comes from the stream, in the markers that gateways write. Only where a user has lost
events to make room may one replica hold a few more of theirs than another.
"""

import heapq
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter

from handrail_gateway.channels import Channel, owner_of
from handrail_gateway.events import Entry
from handrail_service import stream
from handrail_service.stream.events import ENTRY_OVERHEAD

# When the window is full, the user who holds the most loses their oldest event, if their share is
# over both of these. Otherwise the oldest event of all goes.
_LARGE_PART = 1 / 16
_LARGE_BYTES = 2**20

_position = attrgetter("position")


class Overtaken(Exception):
    """The window has dropped an event that a replay had yet to send."""


class _Share:
    __slots__ = ("entries", "size")

    def __init__(self) -> None:
        self.entries: deque[Entry] = deque()
        self.size = 0


class ReplayWindow:
    """Holds every event after `floor` and up to `head`, but for what large shares have lost.

    An erased event keeps its room and its id, as a repeat does, but is in no channel.
    """

    def __init__(self, max_age: float, max_bytes: int) -> None:
        self.epoch = ""
        self.floor = 0
        self.head = 0
        self.size = 0
        self._max_age = max_age
        self._max_bytes = max_bytes
        self._large_size = max(max_bytes * _LARGE_PART, _LARGE_BYTES)
        self._entries: deque[Entry] = deque()
        self._emptied = 0
        self._shares: dict[str, _Share] = {}
        self._large: dict[str, _Share] = {}
        self._own_floors: dict[str, int] = {}
        self._last_erased: dict[Channel, int] = {}
        self._by_channel: dict[Channel, list[Entry]] = {}
        self._last_seen: dict[str, Entry] = {}
        self._times: deque[tuple[int, float]] = deque()
        self._floor_time = (0, 0.0)

    def add(self, entry: Entry) -> bool:
        """Take the stream's next event. False if it repeats one in the window."""
        self.head = entry.position
        entry.owner = owner = owner_of(entry.channels[0])
        if entry.identity:
            # A repeat is stored too, and renews its id. Otherwise, whether an event is a repeat
            # could depend on events from before the window, which a new replica has not read.
            if entry.identity in self._last_seen:
                entry.channels = ()
            self._last_seen[entry.identity] = entry
        for channel in entry.channels:
            if held := self._by_channel.get(channel):
                held.append(entry)
            else:
                self._by_channel[channel] = [entry]
        self._entries.append(entry)
        size = len(entry.data) + ENTRY_OVERHEAD
        self.size += size
        if (share := self._shares.get(owner)) is None:
            share = self._shares[owner] = _Share()
        share.entries.append(entry)
        share.size += size
        if share.size > self._large_size:
            self._large[owner] = share
        while self.size > self._max_bytes and self._make_room(entry):
            pass
        return bool(entry.channels)

    def mark_time(self, position: int, time: float) -> None:
        """Learn that all before `position` was published by `time`, and drop what is too old."""
        self._times.append((position, time))
        self._own_floors = {name: at for name, at in self._own_floors.items() if at > self.floor}
        self._last_erased = {name: at for name, at in self._last_erased.items() if at > self.floor}
        while self._times[0][1] < time - self._max_age:
            self.raise_floor(*self._times.popleft())
            while self._entries and self._entries[0].position <= self._floor_time[0]:
                self._drop_oldest()

    def raise_floor(self, position: int, time: float) -> None:
        """Replay nothing up to `position`, where the stream stood at `time`."""
        self.floor = max(self.floor, position)
        if position >= self._floor_time[0]:
            self._floor_time = position, time

    def floor_for(self, channels: Iterable[Channel]) -> int:
        """The position after which every event of these channels is held."""
        return max([self.floor, *(self._own_floors.get(owner_of(each), 0) for each in channels)])

    def held_for(self, is_wanted: Callable[[str], bool]) -> list[Entry]:
        """The events of some owners."""
        shares = (share for owner, share in self._shares.items() if is_wanted(owner))
        return [entry for share in shares for entry in share.entries]

    def erase(self, entries: Iterable[Entry]) -> None:
        touched: set[Channel] = set()
        for entry in entries:
            for channel in entry.channels:
                self._last_erased[channel] = max(entry.position, self.last_erased([channel]))
            touched.update(entry.channels)
            entry.channels, entry.data = (), bytes(len(entry.data))
        for channel in touched:
            if held := [
                each for each in self._by_channel.pop(channel) if each.channels and each.data
            ]:
                self._by_channel[channel] = held

    def last_erased(self, channels: Iterable[Channel]) -> int:
        """The position of the latest event of these channels that was erased, or 0."""
        return max((self._last_erased.get(each, 0) for each in channels), default=0)

    def is_whole_after(self, position: int, channels: Sequence[Channel]) -> bool:
        return max(self.floor_for(channels), self.last_erased(channels)) <= position <= self.head

    def complete_since(self, floor: int) -> float | None:
        """A time from which every event is held, if the stream has told one since `floor`."""
        known = (self._floor_time, *self._times)
        return next((time for position, time in known if position >= floor), None)

    def cursor(self, position: int) -> str:
        return stream.cursor_of(self.epoch, position)

    def locate(self, cursor: str) -> int | None:
        """A cursor's position, or None if it is malformed or from another stream."""
        return stream.locate(cursor, self.epoch)

    def since(
        self, position: int, channels: Sequence[Channel], max_bytes: int
    ) -> tuple[list[Entry], int | None]:
        """The next events of `channels`, and where to go on from; None once they reach `head`."""
        if position < self.floor_for(channels):
            raise Overtaken
        piece: list[Entry] = []
        for entry in heapq.merge(*(self._after(position, c) for c in channels), key=_position):
            if max_bytes <= 0:
                # Go on from just before the next event. The position of the last one sent may fall
                # below the floor meanwhile, as other channels' events expire.
                return piece, entry.position - 1
            piece.append(entry)
            max_bytes -= len(entry.data)
        return piece, None

    def _after(self, position: int, channel: Channel) -> Iterator[Entry]:
        held = self._by_channel.get(channel, [])
        return map(held.__getitem__, range(bisect_right(held, position, key=_position), len(held)))

    def _make_room(self, newest: Entry) -> bool:
        """Drop one event, unless only `newest` is left."""
        largest = max(self._large.values(), key=attrgetter("size"), default=None)
        if largest is None or largest.entries[0] is newest:
            if self._entries[0] is newest:
                return False
            self._drop_oldest()
            return True
        entry = largest.entries[0]
        self._own_floors[entry.owner] = entry.position
        self._empty(entry)
        # It stays among `_entries`, since taking from their middle is slow, until many can go.
        self._emptied += 1
        if self._emptied > len(self._entries) // 2:
            self._entries, self._emptied = deque(each for each in self._entries if each.data), 0
        return True

    def _drop_oldest(self) -> None:
        entry = self._entries.popleft()
        if entry.data:
            self.floor = max(self.floor, entry.position)
            self._empty(entry)
        else:
            self._emptied -= 1

    def _empty(self, entry: Entry) -> None:
        """Forget the oldest event of its owner."""
        size, share = len(entry.data) + ENTRY_OVERHEAD, self._shares[entry.owner]
        self.size -= size
        share.size -= size
        share.entries.popleft()
        if share.size <= self._large_size:
            self._large.pop(entry.owner, None)
        if not share.entries:
            del self._shares[entry.owner]
        entry.data = b""
        if entry.identity and self._last_seen[entry.identity] is entry:
            del self._last_seen[entry.identity]
        for channel in entry.channels:
            # Taking from the front of a list is slow, so wait until half of it can go.
            held = self._by_channel[channel]
            if held[-1] is entry:
                del self._by_channel[channel]
            elif held[len(held) // 2].position <= entry.position:
                del held[: len(held) // 2 + 1]
