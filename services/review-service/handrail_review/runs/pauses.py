"""Steps that wait for a review.

The review service's `REVIEW` event may reach the stream after the agent's later ones, and no event
need follow a decision. So the review itself says what has become of such a step.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import msgspec

from handrail.models import ExecutionStatus as Status
from handrail.models import OutcomeStatus, ReviewStatus
from handrail_review.runs.events import ENDED, Entry, RunKey

StepKey = tuple[RunKey, str]

_AFTER_APPROVAL = {
    None: Status.QUEUED,
    OutcomeStatus.DISPATCHED: Status.RUNNING,
    OutcomeStatus.SUCCEEDED: Status.COMPLETED,
    OutcomeStatus.CANCELLED: Status.TERMINATED,
}


@dataclass(frozen=True, slots=True)
class Reviewed:
    """How a step's review stands now."""

    graph_id: str
    status: ReviewStatus
    outcome: OutcomeStatus | None
    readers: list[str]
    """The users and groups to whom its policy shows the run."""

    @property
    def step_status(self) -> Status:
        if self.status is ReviewStatus.APPROVED:
            return _AFTER_APPROVAL.get(self.outcome, Status.FAILED)
        return Status.REVIEW if self.status is ReviewStatus.WAITING else Status.TERMINATED


@dataclass(frozen=True, slots=True)
class StoredStep:
    """How a step stands in the history."""

    status: str
    is_paused: bool


def settled(
    entries: Iterable[Entry],
    reviews: Mapping[StepKey, Reviewed],
    stored: Mapping[StepKey, StoredStep],
) -> Iterator[Entry]:
    """The entries, less pauses that are already over.

    Then an entry for each pause that a review has ended.
    """
    latest: dict[StepKey, Entry | StoredStep] = dict(stored)
    for entry in entries:
        if entry.node_exec_id:
            key = entry.run, entry.node_exec_id
            if entry.is_paused and _is_overtaken(latest.get(key), reviews.get(key)):
                continue
            latest[key] = entry
        yield entry
    for key, review in reviews.items():
        step, status = latest.get(key), review.step_status
        if step and step.is_paused and step.status != status:
            yield Entry(*key, review.graph_id, status, start=None, body=None, is_paused=True)


def _is_overtaken(step: Entry | StoredStep | None, review: Reviewed | None) -> bool:
    if step is None or step.is_paused:
        return False
    if review is None or review.status is ReviewStatus.REJECTED:
        return step.status in ENDED
    return review.status is ReviewStatus.APPROVED


class _About(msgspec.Struct):
    type: str
    node_exec_id: str


class _Notification(msgspec.Struct):
    payload: _About


_NOTIFICATION = msgspec.json.Decoder(_Notification)


def review_named_in(notification: bytes) -> str | None:
    """The id of the review that a notification tells of. It is only a hint to read that review."""
    try:
        about = _NOTIFICATION.decode(notification).payload
    except (ValueError, RecursionError):
        return None
    return about.node_exec_id if about.type == "review" and "\0" not in about.node_exec_id else None
