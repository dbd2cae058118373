"""Which events an erasure keeps out of the history, however late or often they are read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from handrail_review.runs.events import Entry


@dataclass(frozen=True, slots=True)
class Erased:
    users: Mapping[str, datetime]
    """Each with the time of their last erasure."""
    steps: Mapping[str, datetime]
    """The same, for ids that are no review's."""
    reviews: Collection[tuple[str, str]]
    """Owners and ids. Any event of such a step would repeat the payload, so none is recorded."""
    runs: Mapping[tuple[str, str], datetime] = field(default_factory=dict)
    """By owner and id."""

    def __bool__(self) -> bool:
        return any((self.users, self.steps, self.reviews, self.runs))

    def covers(self, entry: Entry) -> bool:
        if (entry.run.user_id, entry.node_exec_id) in self.reviews:
            return True
        times = (
            self.users.get(entry.run.user_id),
            self.runs.get((entry.run.user_id, entry.run.graph_exec_id)),
            self.steps.get(entry.node_exec_id or ""),
        )
        if (erased_at := max(filter(None, times), default=None)) is None:
            return False
        # A run or step that began earlier repeats its input in each later event.
        start = entry.start
        return entry.published_after <= erased_at.timestamp() or bool(start and start <= erased_at)
