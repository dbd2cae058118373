"""Which events are repeats: those whose id is in the replay window, as the gateway counts it."""

from collections.abc import Iterable, Iterator

import msgspec

from handrail_review.runs.events import Entry
from handrail_service.stream.events import ENTRY_OVERHEAD

# The window is timed in this many slices, so an id may be remembered for one slice too long.
_TIMES = 60


class Window(msgspec.Struct):
    """Positions count the bytes that have passed, so they grow even across a replaced stream."""

    head: int = 0
    floor: int = 0
    times: list[tuple[int, float]] = []
    """Positions, each with a time by which the stream had reached it."""

    def add(self, size: int, max_bytes: int) -> None:
        self.floor = max(self.floor, self.head - max_bytes)
        self.head += size + ENTRY_OVERHEAD

    def mark_time(self, time: float, max_age: float) -> None:
        if not self.times or time - self.times[-1][1] >= max_age / _TIMES:
            self.times.append((self.head, time))
        while self.times[0][1] < time - max_age:
            self.floor = max(self.floor, self.times.pop(0)[0])

    def forget(self) -> None:
        self.floor, self.times = self.head, []


def without_repeats(entries: Iterable[Entry], seen: dict[bytes, int]) -> Iterator[Entry]:
    """`seen` has the position at which each identity last stood. A repeat renews its own."""
    for entry in entries:
        if entry.identity:
            last = seen.get(entry.identity, 0)
            seen[entry.identity] = entry.position
            if last > entry.floor:
                continue
        yield entry
