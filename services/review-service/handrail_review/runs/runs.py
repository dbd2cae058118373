"""From a batch of entries to one change for each run and step, and whether a run is complete."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import msgspec

from handrail.models import ExecutionStatus as Status
from handrail.models import RunSummary
from handrail_review.runs.events import ENDED, Entry, RunKey
from handrail_review.runs.pauses import StepKey

OPEN = (Status.REVIEW, Status.RUNNING, Status.QUEUED)
"""A run with no event of its own has the first of these that a step has, or its latest step's."""

_OPENING = (Status.QUEUED, Status.RUNNING)
_EARLIEST = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Sight:
    """The gaps in what history knows, from a break in the stream or from retention."""

    now: datetime
    retention: timedelta
    lost_at: datetime | None
    """When it last went on after a gap in the stream."""
    pruned_at: datetime | None
    """Runs that were last heard of before this have been removed."""

    @cached_property
    def since(self) -> datetime | None:
        """All that has happened since then is known. None if all that ever happened is."""
        return max(filter(None, (self.lost_at, self.pruned_at)), default=None)

    def plausible(self, start: datetime) -> datetime:
        return max(_EARLIEST, min(start, self.now))

    def takes_in(self, first: Entry) -> bool:
        """Whether the first entry of a run that is not in the history is the run's beginning."""
        if self.since and first.start and first.start < self.since:
            return False
        is_opening = first.node_exec_id is None and first.status in _OPENING
        return is_opening or not self.lost_at or self.lost_at < self.now - self.retention


class RunChange(msgspec.Struct, gc=False):
    graph_id: str
    status: str
    era: int
    is_unbroken: bool
    """No gap came between these entries."""
    started_at: datetime
    is_whole: bool
    """This, and `started_at`, count only if the run is new."""
    body: bytes | None = None


class StepChange(msgspec.Struct, gc=False):
    latest: Entry
    began_at: datetime | None
    """The earliest that its events say. The stream's order is only that of sending."""


class Changes:
    """The latest of each run and step, in the order of their first entries."""

    def __init__(self, sight: Sight) -> None:
        self.runs: dict[RunKey, RunChange] = {}
        self.steps: dict[StepKey, StepChange] = {}
        self._sight = sight

    def take(self, entries: Iterable[Entry]) -> None:
        runs, steps, sight = self.runs, self.steps, self._sight
        for entry in entries:
            run = runs.get(entry.run) or runs.setdefault(entry.run, _opened_by(entry, sight))
            if entry.era > run.era:
                run.era, run.is_unbroken, run.is_whole = entry.era, False, False
            if entry.node_exec_id is None:
                run.graph_id, run.status, run.body = entry.graph_id, entry.status, entry.body
                continue
            began_at = entry.start and sight.plausible(entry.start)
            if step := steps.get(key := (entry.run, entry.node_exec_id)):
                entry.body = entry.body or step.latest.body
                began_at = step.began_at and min(step.began_at, began_at or step.began_at)
            steps[key] = StepChange(entry, began_at)
            if run.body is None:
                run.status = entry.status


def _opened_by(first: Entry, sight: Sight) -> RunChange:
    started_at, is_whole = sight.plausible(first.start or sight.now), sight.takes_in(first)
    return RunChange(first.graph_id, first.status, first.era, True, started_at, is_whole)


@dataclass(frozen=True, slots=True)
class Coverage:
    """How completely one agent's part of a run was recorded."""

    is_whole: bool
    era: int
    seen_since: datetime | None
    status: str
    has_event: bool

    @property
    def has_ended(self) -> bool:
        """A session of tool calls never has: another call may come at any time."""
        return self.has_event and self.status in ENDED


@dataclass(frozen=True, slots=True)
class RecordedRun:
    summary: RunSummary
    event: dict[str, Any]
    parts: list[Coverage]
    era: int
    """The recorder's, now."""
    first_review_at: datetime | None
    cursor: str | None

    @property
    def is_complete(self) -> bool:
        # A run that is resumed looks like a new one, but its reviews show when it really began.
        horizons = [part.seen_since or _EARLIEST for part in self.parts]
        if self.first_review_at and self.first_review_at < min(horizons):
            return False
        return all(p.is_whole and (p.era == self.era or p.has_ended) for p in self.parts)
