"""A search for the runs that mention some text, and choosing among those that it found."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel

from handrail.errors import InvalidData
from handrail.models import erasures as wire
from handrail.models.erasures import MentioningRun, RunName

KEPT_FOR = timedelta(days=7)
"""What it found says who is in which run, so it does not stay."""
MAX_RUNNING = 10
CALLS = "calls"


class Progress(BaseModel):
    """It is stored with each page's findings, so any replica can go on from it."""

    source: str = CALLS
    bookmark: tuple[list[Any], int] | None = None
    searched: int = 0
    stored: dict[str, int] = {}
    """About how many items each source has."""
    waiting_for: str | None = None
    other_records: int = 0
    found_no_runner: bool = False


@dataclass(kw_only=True)
class Mention:
    id: str
    text: str | None = field(repr=False)
    """None once the search has ended."""
    created_by: str
    created_at: datetime
    finished_at: datetime | None = None
    progress: Progress
    version: int = 0

    def shown(self, runs: list[MentioningRun], count: int, cursor: str | None) -> wire.Mention:
        progress = self.progress
        share = min(0.99, progress.searched / max(1, sum(progress.stored.values())))
        return wire.Mention.model_validate(
            vars(self)
            | dict(progress)
            | {"runs": runs, "run_count": count, "next_cursor": cursor}
            | {"status": "running", "progress": round(share, 3)}
            | ({"status": "done", "progress": 1} if self.finished_at else {})
        )


def id_of(run: RunName | str) -> str:
    return run if isinstance(run, str) else run.graph_exec_id


def choose(wanted: Sequence[RunName | str], found: Sequence[RunName]) -> list[RunName]:
    """The runs that `wanted` names. Raises `InvalidData` unless each names just one of `found`."""
    called: defaultdict[RunName | str, list[RunName]] = defaultdict(list)
    for run in found:
        called[run].append(run)
        called[run.graph_exec_id].append(run)
    chosen = []
    for each in wanted:
        meant = called[each]
        if not meant:
            raise InvalidData(f"The search did not find the run {id_of(each)!r}")
        if len(meant) > 1:
            raise InvalidData(f"Several users have a run {id_of(each)!r}; give its user_id too")
        chosen += meant
    return list(dict.fromkeys(chosen))
