"""Erasing what is stored of a person, a run or a review, and finding who is only mentioned."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from handrail.models.agents import HoldsNoKey
from handrail.models.base import Id, RequestModel, WireModel

MAX_RUNS_NAMED = 1000


class RunName(WireModel):
    """A run's id is its user's own, so it takes both to name one."""

    model_config = ConfigDict(frozen=True)

    user_id: Id
    graph_exec_id: Id


class MentionRequest(RequestModel):
    text: Annotated[str, Field(max_length=500)]
    """Such as a name or a mail address. It is kept only until the search ends."""

    @model_validator(mode="after")
    def _has_a_word(self) -> Self:
        if not any(map(str.isalnum, self.text)):
            raise ValueError("The text must hold a letter or a digit")
        return self


class MentioningRun(WireModel):
    user_id: str
    graph_exec_id: str
    agents: list[str]
    """Those in whose work the text was found."""
    found_in: list[str]
    """`payload`, `edit`, `context`, `facts`, `note`, `grant`, `step`, `run`, `call`, `result` or
    `audit`. Later releases may add others."""
    node_exec_ids: list[str]
    """Up to 20 of the reviews, calls and steps that hold it."""


class Mention(WireModel):
    """A search for the runs in which some text is stored."""

    id: str
    created_by: str
    created_at: datetime
    finished_at: datetime | None
    status: Literal["running", "done"]
    waiting_for: str | None
    """Why it cannot go on for now."""
    searched: int
    """How many stored items it has read."""
    progress: float
    """From 0 to 1. It is an estimate until the search is done."""
    run_count: int
    runs: list[MentioningRun]
    """Up to 1,000 of those found so far."""
    next_cursor: str | None
    """For more of `runs`."""
    other_records: int
    """Audit records that hold the text and belong to no run, such as a stop's. They are kept."""
    found_no_runner: bool
    """No tool runner has ever been in touch, so no calls were searched."""


class ErasureRequest(HoldsNoKey):
    user_id: Id | None = None
    """The owner of the reviews, calls and runs."""
    graph_exec_id: Id | None = None
    """Only this run of that user's."""
    node_exec_id: Id | None = None
    """The id of one review, or of one stored call."""
    mention_id: Id | None = None
    """A search that is done. The runs that it found are erased."""
    runs: Annotated[list[RunName | Id], Field(min_length=1, max_length=MAX_RUNS_NAMED)] | None = (
        None
    )
    """Only these of the runs that it found. An id will do where only one of them has it."""
    reason: Annotated[str, Field(max_length=2000, pattern=r"\S")]
    """Kept for good, so it should hold nothing personal."""

    @model_validator(mode="after")
    def _says_what_to_erase(self) -> Self:
        if self.graph_exec_id and not self.user_id:
            raise ValueError("Give the run's user_id with its graph_exec_id")
        if [self.user_id, self.node_exec_id, self.mention_id].count(None) != 2:
            raise ValueError("Give either user_id or node_exec_id or mention_id")
        if self.runs and not self.mention_id:
            raise ValueError("Give runs only with the mention_id of the search that found them")
        return self


class ErasedCounts(WireModel):
    reviews: int = 0
    calls: int = 0
    steps: int = 0
    deliveries: int = 0


class Remainder(WireModel):
    """Something that an erasure could not remove."""

    kind: str
    """`run`, `unsettled`, `audit_format_1`, `totals`, `slack`, `stream` or `tool_runner`. Later
    releases may add others."""
    count: int | None = None
    until: datetime | None = None
    """When it goes by itself, if that is known."""
    user_id: str | None = None
    graph_exec_id: str | None = None
    """With `user_id`, the run that an item of the kind `run` names."""
    detail: str


class Erasure(WireModel):
    id: str
    user_id: str | None
    graph_exec_id: str | None = None
    node_exec_id: str | None
    mention_id: str | None = None
    run_count: int | None = None
    """How many runs it was asked to erase, if it goes by runs."""
    spared: list[RunName] = []
    """Up to 1,000 of those that it left, since an outcome in them is not settled."""
    reason: str
    created_by: str
    created_at: datetime
    finished_at: datetime | None
    status: Literal["running", "done"]
    waiting_for: str | None
    """Why it cannot go on for now."""
    erased: ErasedCounts
    """So far."""
    remaining: list[Remainder]
    """As of now. It is empty until the erasure is done."""


class ErasurePage(WireModel):
    items: list[Erasure]
    next_cursor: str | None
