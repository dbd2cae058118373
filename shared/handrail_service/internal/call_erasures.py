"""How the review service has a tool runner search and erase calls, a batch at a time."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import AwareDatetime, Field

from handrail.models.base import Id, RequestModel, WireModel
from handrail.models.erasures import MentionRequest, RunName

PATH = "/api/tools/erase"
SEARCH_PATH = "/api/tools/erase/search"
SURVEY_PATH = "/api/tools/erase/survey"
SECONDS_TO_ERASE = 6.0
SECONDS_TO_SURVEY = 3.0
WITHDRAWN = "Withdrawn by an erasure"

_Position = Annotated[int, Field(ge=0, lt=2**63)]


def as_columns(runs: Sequence[RunName]) -> dict[str, list[str]]:
    """The values of `unnest(:run_owners::text[], :run_ids::text[])`."""
    return {
        "run_owners": [run.user_id for run in runs],
        "run_ids": [run.graph_exec_id for run in runs],
    }


class CallsToErase(RequestModel):
    """A user's calls, some runs', or one call. With none, all that ended in a known way."""

    batch: Id
    """Its name. Asking again with it gives the same calls, so a lost answer loses none."""
    user_id: Id | None = None
    operation_id: Id | None = None
    runs: list[RunName] = []
    spares_unsettled: bool = False
    """Erase nothing while one of `runs` has a call that runs, or whose outcome is unknown."""
    before: AwareDatetime
    """When a user's or a run's calls were made by, or when anyone's ended by."""
    after: _Position = 0
    """From the last answer."""

    @property
    def is_by_age(self) -> bool:
        return self.user_id is None and self.operation_id is None and not self.runs


class ErasedCalls(WireModel):
    """With no `ids`, `unsettled` or `waiting_for`, no call is left."""

    ids: list[str] = []
    """With those that were erased before, of which the audit log may still hold something."""
    newly_erased: int = 0
    after: int = 0
    waiting_for: str | None = None
    unsettled: list[RunName] = []
    run: RunName | None = None
    """That of the call, where only one was asked for."""


class RunsToSurvey(RequestModel):
    runs: list[RunName]


class Survey(WireModel):
    unsettled: list[RunName] = []
    """Those with a call that runs, or whose outcome is unknown."""
    with_content: list[RunName] = []


class CallsToSearch(MentionRequest):
    bookmark: tuple[tuple[_Position], Annotated[int, Field(ge=1, le=1000)]] | None = None
    """From the last answer."""


class Sighting(WireModel):
    """A stored item that holds the text."""

    run: RunName
    agent: str | None
    node_exec_id: str | None
    places: list[str]


class SearchedCalls(WireModel):
    sightings: list[Sighting] = []
    searched: int = 0
    stored: int = 0
    """About how many calls there are."""
    bookmark: tuple[list[int], int] | None = None
    """None once no call is left."""
