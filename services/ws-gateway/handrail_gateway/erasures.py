"""Which events the notices of erasure cover. This depends only on the stream, so replicas agree."""

from collections import OrderedDict
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

import msgspec

from handrail_gateway.events import Entry
from handrail_gateway.replay import ReplayWindow
from handrail_gateway.texts import Texts
from handrail_service.stream import Piece
from handrail_service.stream.notices import Notice, fingerprint

MAX_MUTED_STEPS = 100_000


class _Times(msgspec.Struct):
    """A run's or a step's event has some of these."""

    started_at: datetime | None = None
    add_time: datetime | None = None
    start_time: datetime | None = None


class _Names(NamedTuple):
    """The fingerprints that an erasure names. None stands for any."""

    user: str | None = None
    run: str | None = None
    step: str | None = None


class Erasures:
    """Remembers each notice for as long as the window keeps an event."""

    def __init__(self, window: ReplayWindow, texts: Texts, max_age: float) -> None:
        self._window = window
        self._texts = texts
        self._max_age = max_age
        # When each was asked for, and when its notice came. The oldest is first.
        self._recent: dict[_Names, tuple[float, float]] = {}
        # By user and id, the steps whose further text may repeat what was erased.
        self._muted: OrderedDict[tuple[str, str], float] = OrderedDict()
        self._time = 0.0

    def heed(self, notice: Notice, time: float) -> None:
        """Erase what the notice names, of all that came before it."""
        self._time = time
        named = {_Names(user, run) for user, run in notice.runs}
        if not named and (notice.user or notice.step):
            named.add(_Names(notice.user, step=notice.step))
        users, hashed = {names.user for names in named}, cache(fingerprint)

        def is_concerned(user_id: str) -> bool:
            return None in users or hashed(user_id) in users

        def is_named(user_id: str, run_id: str, step_id: str) -> bool:
            if notice.runs:
                return _Names(hashed(user_id), hashed(run_id)) in named
            return notice.step in (None, hashed(step_id))

        self._erase([e for e in self._window.held_for(is_concerned) if is_named(*_ids_of(e))])
        for step in self._texts.held_for(is_concerned):
            if is_named(step.first.user_id, step.first.graph_exec_id, step.first.node_exec_id):
                self._mute(step.first.user_id, step.first.node_exec_id)
                self._texts.drop(step)
        for names in named:
            self._recent.pop(names, None)
            self._recent[names] = notice.asked_at, time

    def check_late(self, entry: Entry) -> None:
        """Erase a new event of a run or step that was erased, since it repeats their inputs."""
        if not self._recent or not entry.channels:
            return
        if self._covers(entry):
            self._erase([entry])
        elif entry.step and _start_of(entry):
            self._muted.pop((entry.owner, entry.step), None)  # It has begun again since.

    def covers(self, piece: Piece) -> bool:
        """Whether the piece is of a step that was erased, and so may not be kept."""
        return bool(self._muted) and (piece.user_id, piece.node_exec_id) in self._muted

    def mark_time(self, time: float) -> None:
        self._time = time
        while self._muted and next(iter(self._muted.values())) < time - self._max_age:
            self._muted.popitem(last=False)
        while self._recent:
            names, (_, noticed_at) = next(iter(self._recent.items()))
            if noticed_at >= time - self._max_age:
                return
            del self._recent[names]

    def _erase(self, entries: list[Entry]) -> None:
        for entry in entries:
            if entry.step:
                self._mute(entry.owner, entry.step)
        self._window.erase(entries)

    def _mute(self, user_id: str, step_id: str) -> None:
        self._muted[user_id, step_id] = self._time
        self._muted.move_to_end((user_id, step_id))
        if len(self._muted) > MAX_MUTED_STEPS:
            self._muted.popitem(last=False)

    def _covers(self, entry: Entry) -> bool:
        user, run, step = map(fingerprint, _ids_of(entry))
        if _Names(user, step=step) in self._recent:
            return True
        wider = _Names(user), _Names(user, run), _Names(step=step)
        asked_at = [self._recent[names][0] for names in wider if names in self._recent]
        start = _start_of(entry) if asked_at else None
        return start is not None and start <= max(asked_at)


def _ids_of(entry: Entry) -> tuple[str, str, str]:
    return entry.owner, entry.channels[0][2] if entry.channels else "", entry.step or ""


def _start_of(entry: Entry) -> float | None:
    try:
        times = msgspec.json.decode(entry.data, type=_Times)
    except msgspec.DecodeError:  # A notification's keys may hold anything.
        return None
    start = times.add_time or times.start_time if entry.step else times.started_at
    return start.replace(tzinfo=start.tzinfo or UTC).timestamp() if start else None
