"""An erasure: how far it has come, and what retention spares."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from handrail.errors import Unavailable
from handrail.models import ErasedCounts, OutcomeStatus, ReviewStatus
from handrail.models.erasures import RunName
from handrail_review.audit.records import SYSTEM, user

RETENTION = "retention"
"""The id of the one erasure that goes by age. It is never done, but starts again."""

ERASED_AT_ONCE = 250
RUNS_AT_ONCE = 100
"""An erasure of many runs takes each such group through its stages, up to `notice`."""

Stage = Literal[
    "spare", "withdraw", "halt", "reviews", "history", "calls", "recorder", "notice", "gateways"
]
# `halt` erases the calls that it can and moves on, so that a runner that is down holds up nothing
# else. `calls` later waits for the runner, and erases the rest.
_OF_A_PERSON_OR_RUN: list[Stage] = [
    *("withdraw", "halt", "reviews", "history", "calls"),
    *("recorder", "notice", "gateways"),
]
# Only the tool runner knows which runs have unsettled calls, so this starts by asking it.
_OF_A_MENTION: list[Stage] = [
    *("spare", "withdraw", "calls", "reviews", "history"),
    *("recorder", "notice", "gateways"),
]
_OF_A_REVIEW: list[Stage] = ["withdraw", "halt", "reviews", "calls", "notice", "gateways"]
_BY_AGE: list[Stage] = ["reviews", "halt"]

THE_RECORDER = "run history to catch up with RabbitMQ's event stream"


def the_runner(outage: Unavailable) -> str:
    """In words that follow "waiting for"."""
    return f"the tool runner at HANDRAIL_TOOLS_INTERNAL_URL ({str(outage).partition(': ')[2]})"


class Progress(BaseModel):
    """It is stored in the transaction of each batch, so any replica can go on from it."""

    stage: Stage | None = None
    after_review: int = 0
    after_ending: datetime | None = None
    after_call: int = 0
    call_batches: int = 0
    waiting_for: str | None = None
    erased: ErasedCounts = ErasedCounts()
    permanent_records: int = 0
    has_tool_reviews: bool = False
    found_no_runner: bool = False
    run_count: int | None = None
    after_run: int = 0
    run: RunName | None = None
    """Where one review, call or step is erased, its run."""


@dataclass(kw_only=True)
class Erasure:
    id: str
    user_id: str | None
    graph_exec_id: str | None
    node_exec_id: str | None
    mention_id: str | None
    reason: str
    created_by: str
    created_at: datetime
    """What came later is not covered."""
    finished_at: datetime | None = None
    progress: Progress
    version: int = 0
    in_stream: bool = True
    """Whether the stream may still hold events from before its end."""

    @property
    def is_by_age(self) -> bool:
        return self.id == RETENTION

    @property
    def is_by_runs(self) -> bool:
        return bool(self.graph_exec_id or self.mention_id)

    @property
    def person(self) -> str | None:
        """The user, if all of theirs is erased."""
        return None if self.graph_exec_id else self.user_id

    @property
    def spares_unsettled(self) -> bool:
        """An agent could plant a name in a run whose outcome it wants nobody to look into."""
        return self.mention_id is not None

    @property
    def stage(self) -> Stage:
        return self.progress.stage or self._stages[0]

    @property
    def actor(self) -> str:
        return SYSTEM if self.is_by_age else user(self.created_by)

    @property
    def for_the_record(self) -> dict[str, Any]:
        whom = {
            "user_id": self.user_id,
            "graph_exec_id": self.graph_exec_id,
            "review_id": self.node_exec_id,
            "mention_id": self.mention_id,
            "run_count": self.mention_id and self.progress.run_count,
        }
        named = {name: value for name, value in whom.items() if value}
        return {"erasure_id": self.id, "reason": self.reason, **named}

    @property
    def values(self) -> dict[str, Any]:
        """Its fields and its progress's, for a statement to name."""
        return vars(self) | dict(self.progress)

    @property
    def next_call_batch(self) -> str:
        return f"{self.id}/{self.progress.call_batches}"

    def count(self, **more: int) -> None:
        sums = {name: number + more.get(name, 0) for name, number in self.progress.erased}
        self.progress.erased = ErasedCounts(**sums)

    def count_permanent(self, records: int) -> None:
        """One id may be met twice: as a review's, and as a call's."""
        so_far = 0 if self.node_exec_id else self.progress.permanent_records
        self.progress.permanent_records = so_far + records

    def reaches(self, review_made_at: datetime) -> bool:
        """Whether the stage `reviews` erases a review that was made at this time."""
        return self.is_by_age or review_made_at <= self.created_at

    def finish_stage(self) -> bool:
        """Whether that was the last."""
        progress = self.progress
        later = self._stages[self._stages.index(self.stage) + 1 :]
        if self.stage == "notice" and progress.after_run + RUNS_AT_ONCE < (progress.run_count or 0):
            later, progress.after_call = self._stages, 0
            progress.after_run += RUNS_AT_ONCE
        progress.stage = later[0] if later else None
        progress.after_review, progress.after_ending = 0, None
        return not later

    @property
    def _stages(self) -> list[Stage]:
        if self.mention_id:
            return _OF_A_MENTION
        return _BY_AGE if self.is_by_age else _OF_A_PERSON_OR_RUN if self.user_id else _OF_A_REVIEW


class Ended(NamedTuple):
    """What retention needs to know of a review."""

    status: ReviewStatus
    is_claimed: bool
    outcome: OutcomeStatus | None
    is_a_tools: bool
    has_live_grant: bool
    is_open: bool
    """Its outcome is unknown, or its agent has yet to report one."""

    @property
    def is_still_needed(self) -> bool:
        """Whether somebody may yet act on its approval, or must find out what came of it."""
        if self.status is not ReviewStatus.APPROVED:
            return False
        if self.has_live_grant or self.is_open:
            return True
        if self.is_a_tools:
            return self.outcome in (None, OutcomeStatus.DISPATCHED)
        return not self.is_claimed and self.outcome is None
