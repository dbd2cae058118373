"""The text so far of each running step. This depends only on the stream, so replicas agree."""

import heapq
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

from msgspec.structs import replace

from handrail.models.events import ENDS_TEXT
from handrail_gateway.channels import TEXT, Channel
from handrail_gateway.events import agent_of
from handrail_service.identity.agents import agent_of_graph
from handrail_service.stream import Piece

MAX_STEP_BYTES = 2**20
SILENT_SECONDS = 600
# What a step counts for beside its text: about what Python spends on it.
STEP_OVERHEAD = 1024
# A sender that got no answer sends its last pieces again, which may be after their step's end.
MAX_ENDED_STEPS = 10_000
_SWEEP_SECONDS = 5
# Making room means sorting, so make more than the next piece needs.
_ROOM_MADE = 0.1


class Step:
    __slots__ = ("end", "first", "held", "share", "silent_since")

    def __init__(self, first: Piece, share: "_Share") -> None:
        self.first = replace(first, text="")
        self.share = share
        self.held = bytearray()
        """The end of its text, in UTF-8. A string for each piece would take many times the room."""
        self.end = first.offset
        self.silent_since: float | None = None

    @property
    def size(self) -> int:
        return len(self.held) + STEP_OVERHEAD

    def after(self, offset: int) -> Piece:
        """What is held of the text from `offset` on."""
        text = self.held.decode()
        text = text[max(0, offset - (self.end - len(text))) :]
        return replace(self.first, offset=self.end - len(text), text=text, event_id=None)


class _Share:
    __slots__ = ("size", "steps")

    def __init__(self) -> None:
        self.size = 0
        self.steps: set[Step] = set()


class Texts:
    """Past a limit a step loses its start, which the next subscriber sees from the offset."""

    def __init__(self, max_bytes: int, max_bytes_per_user: int) -> None:
        self.size = 0
        self.cuts = 0
        self._max_bytes = max_bytes
        self._max_bytes_per_user = max_bytes_per_user
        self._runs: dict[Channel, dict[tuple[str, str], Step]] = {}
        self._shares: dict[str, _Share] = {}
        # For each step that has ended, the `event_id` of its first piece. Both are only hashes.
        self._ended: OrderedDict[int, int] = OrderedDict()
        self._swept_at = 0.0

    def add(self, channel: Channel, piece: Piece) -> Piece | None:
        """Take the stream's next piece, and return the part of it that is not a repeat."""
        steps = self._runs.get(channel)
        step = steps.get(_name_of(piece)) if steps else None
        if step is None:
            if self._is_late(channel, piece):
                return None
            step = self._begin(channel, piece, None)
        elif piece.offset > step.end or not (piece.offset or _is_first_again(step, piece)):
            step = self._begin(channel, piece, step)
        elif piece.offset < step.end:
            if not (rest := piece.text[step.end - piece.offset :]):
                return None
            piece = replace(piece, offset=step.end, text=rest)
        encoded = piece.text.encode()
        step.held += encoded
        step.end += len(piece.text)
        step.silent_since = None
        step.share.size += len(encoded)
        self.size += len(encoded)
        if len(step.held) > MAX_STEP_BYTES:
            self._cut(step, MAX_STEP_BYTES)
        if step.share.size > self._max_bytes_per_user:
            self._make_room(_by_agent(step.share), step.share.size, self._max_bytes_per_user)
        if self.size > self._max_bytes:
            shares = [(share.size, share.steps) for share in self._shares.values()]
            self._make_room(shares, self.size, self._max_bytes)
        return piece

    def of(self, channel: Channel) -> Collection[Step]:
        """A run's steps, in the order in which their texts began."""
        return self._runs.get(channel, {}).values()

    def follow(self, event: dict[str, Any], is_repeat: bool = False) -> None:
        """Take an event of a step, which may end its text or let it write again."""
        if not (self._runs or self._ended):
            return
        channel = TEXT, event["user_id"], event["graph_exec_id"]
        name = agent_of(event.get("agent"), event["graph_id"]), event["node_exec_id"]
        if event["status"] not in ENDS_TEXT:
            if not is_repeat:
                self._ended.pop(hash((channel, name)), None)
        # A repeated ending drops the text too, since a repeated first piece with no id may have
        # started it again.
        elif step := self._runs.get(channel, {}).get(name):
            self.drop(step)
            self._ended[hash((channel, name))] = hash(step.first.event_id)
            if len(self._ended) > MAX_ENDED_STEPS:
                self._ended.popitem(last=False)

    def held_for(self, is_wanted: Callable[[str], bool]) -> list[Step]:
        """The steps of some users."""
        shares = (share for user_id, share in self._shares.items() if is_wanted(user_id))
        return [step for share in shares for step in share.steps]

    def drop(self, step: Step) -> None:
        first, share = step.first, step.share
        channel = TEXT, first.user_id, first.graph_exec_id
        del self._runs[channel][_name_of(first)]
        if not self._runs[channel]:
            del self._runs[channel]
        share.steps.remove(step)
        if not share.steps:
            del self._shares[first.user_id]
        share.size -= step.size
        self.size -= step.size

    def mark_time(self, time: float) -> None:
        """Learn that every piece so far was published by `time`, and drop the silent steps."""
        if abs(time - self._swept_at) < _SWEEP_SECONDS:
            return
        self._swept_at = time
        for step in self.held_for(lambda _: True):
            if step.silent_since is None:
                step.silent_since = time
            elif time - step.silent_since >= SILENT_SECONDS:
                self.drop(step)

    def _is_late(self, channel: Channel, piece: Piece) -> bool:
        """Whether the piece repeats part of a finished text.

        If sent, it would replace the whole text.
        """
        first = self._ended.get(hash((channel, _name_of(piece))))
        if first is None:
            return False
        return piece.offset > 0 or (bool(piece.event_id) and hash(piece.event_id) == first)

    def _begin(self, channel: Channel, piece: Piece, earlier: Step | None) -> Step:
        if earlier:
            self.drop(earlier)
        self._ended.pop(hash((channel, _name_of(piece))), None)
        share = self._shares.setdefault(piece.user_id, _Share())
        step = self._runs.setdefault(channel, {})[_name_of(piece)] = Step(piece, share)
        share.steps.add(step)
        share.size += STEP_OVERHEAD
        self.size += STEP_OVERHEAD
        return step

    def _cut(self, step: Step, most: int) -> None:
        held, lost = step.held, len(step.held) - most
        while lost < len(held) and held[lost] & 0xC0 == 0x80:  # The middle of a character.
            lost += 1
        del held[:lost]
        step.share.size -= lost
        self.size -= lost
        self.cuts += 1

    def _make_room(self, holders: list[tuple[int, set[Step]]], size: int, limit: int) -> None:
        """Take from whoever holds the most."""
        wanted = size - limit * (1 - _ROOM_MADE)
        heap = [(-held, n, self._give_up(steps)) for n, (held, steps) in enumerate(holders)]
        heapq.heapify(heap)
        while wanted > 0:
            held, n, giving = heap[0]
            freed = next(giving)
            wanted -= freed
            heapq.heapreplace(heap, (held + freed, n, giving))

    def _give_up(self, steps: set[Step]) -> Iterator[int]:
        """Free these steps' room, yielding each amount.

        Texts go before the steps themselves, since an emptied step still tells subscribers what
        they lack.
        """
        largest_first = sorted(steps, key=lambda step: step.size, reverse=True)
        for step in largest_first:
            if freed := len(step.held):
                self._cut(step, 0)
                yield freed
        for step in largest_first:
            self.drop(step)
            yield STEP_OVERHEAD


def _name_of(piece: Piece) -> tuple[str, str]:
    return piece.agent or agent_of_graph(piece.graph_id) or "", piece.node_exec_id


def _is_first_again(step: Step, piece: Piece) -> bool:
    """A first piece that was only sent twice has the same `event_id` both times."""
    return bool(piece.event_id) and piece.event_id == step.first.event_id


def _by_agent(share: _Share) -> list[tuple[int, set[Step]]]:
    steps: dict[str, set[Step]] = defaultdict(set)
    for step in share.steps:
        steps[_name_of(step.first)[0]].add(step)
    return [(sum(step.size for step in own), own) for own in steps.values()]
