"""A review as it is shown, with its votes, edits and outcome."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool

from handrail.models.base import Id, RequestModel, WireModel

MAX_WAIT_SECONDS = 60

Canceller = Literal["requester", "owner", "stop", "erasure"]
Via = Literal["slack"]


class ReviewStatus(StrEnum):
    WAITING = "WAITING"
    APPROVED = "APPROVED"
    REJECTED = "REJECTED"


class Resolution(StrEnum):
    """What ended a review."""

    REVIEWER = "reviewer"
    GRANT = "grant"
    POLICY = "policy"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


class OutcomeStatus(StrEnum):
    DISPATCHED = "dispatched"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"


class Vote(WireModel):
    user_id: str | None
    """Null for an owner who may not decide the review."""
    approved: bool
    message: str | None = None
    digest: str
    """The payload that the voter saw."""
    voted_at: datetime
    name: str | None = None
    """From the voter's token, for showing only. Null wherever `user_id` is."""
    on_behalf_of: str | None = None
    """The giver in whose place a deputy voted. Null wherever `user_id` is."""
    on_behalf_of_name: str | None = None
    via: Via | None = None
    """Null for a vote that came over the API, as the inbox's do."""


class Edit(WireModel):
    """A reviewer's change to a payload, or their answer to a question."""

    user_id: str | None
    """Null wherever a vote's is."""
    name: str | None = None
    message: str | None = None
    fields: list[str] = []
    """The first few of the payload's own keys whose values changed."""
    edited_at: datetime


class OutcomeReport(RequestModel):
    """What came of an approved action."""

    status: OutcomeStatus
    message: str | None = None
    digest: str | None = None
    """The digest of what ran."""
    settled_by: Id | None = None
    """For the tool runner: the admin whose finding this is."""
    never_dispatched: StrictBool = False
    """For the tool runner: no attempt reached the tool, so totals give its amounts back."""


class Outcome(WireModel):
    status: OutcomeStatus
    message: str | None = None
    reported_at: datetime


class Stage(WireModel):
    reviewers: list[str]
    """Empty where the owner decides, and for a caller who is not one of the review's reviewers."""
    quorum: int


class Mark(WireModel):
    """A mark that a request bore, and the call that set it."""

    name: str
    node_id: str | None = None
    """Null if the marks could not be read, so that every one counted as set."""
    node_exec_id: str | None = None
    graph_exec_id: str | None = None
    """The run of that call, which may be another one. Null for an MCP call with no session."""
    set_at: datetime | None = None


class ConnectedAccount(WireModel):
    """The user's own account that a tool will act with."""

    name: Id
    """The connection's."""
    account: Annotated[str, Field(max_length=500)] | None = None
    """As its provider names it, if it does."""


class Review(WireModel):
    node_exec_id: str
    node_id: str
    user_id: str
    graph_exec_id: str
    graph_id: str
    graph_version: int
    agent: str | None = None
    """The program that asked. Null for a tool call that no agent put its name to."""
    payload: Any
    """As edited."""
    instructions: str | None
    editable: bool
    status: ReviewStatus
    review_message: str | None
    was_edited: bool | None
    """Null until decided."""
    processed: bool
    created_at: datetime
    updated_at: datetime
    reviewed_at: datetime | None
    original_payload: Any
    digest: str
    """Opaque; changes with the payload."""
    edit_schema: dict[str, Any] | None
    context: Any
    """The requester's own words; never run."""
    policy: str | None
    quorum: int
    votes: list[Vote]
    """The votes that count: those on the current payload."""
    edits: list[Edit] = []
    """The latest 20, oldest first."""
    expires_at: datetime | None
    resolution: Resolution | None
    outcome: Outcome | None
    kind: Literal["approval", "question"] = "approval"
    stage: int = 1
    """The one that it has reached, from 1."""
    stages: list[Stage] = []
    facts: dict[str, Any] | None = None
    """What its tool looked up. Like `totals`, it is for its reviewers and admins only."""
    totals: dict[str, int | float | str | None] | None = None
    """The values that it was judged by: text where a double is not exact, and null if unknown."""
    may_decide: bool = False
    """Whether the policy lets the caller vote."""
    may_grant: bool = False
    """Whether the caller's approval may make a standing approval."""
    repeat_of: str | None = None
    """The id of an equal call that had just run, so this one may be a retry."""
    may_have_run: bool = False
    """It waited when the database was restored, so it may have been approved and run since."""
    cancelled_by: Canceller | None = None
    grant_id: str | None = None
    """The standing approval that approved it."""
    outcome_unknown: bool = False
    """Whether its outcome is `unknown`, or its agent's report is 15 minutes overdue."""
    late_report: Outcome | None = None
    """A report that came after an admin had settled the outcome, and disagrees with them."""
    erased: bool = False
    """Whether its payload, and all else that people or programs wrote in it, has been removed."""
    revise: bool = False
    """Whether it was sent back: rejected, with a message that asks for another try."""
    revises: str | None = None
    """The review that was sent back, of which this is the next try."""
    marks: list[Mark] | None = None
    """Those that it was judged by. Like `facts`, for its reviewers and admins only."""
    connection: ConnectedAccount | None = None
    tool_changed_at: datetime | None = None
    """Since when no runner has had its tool as it was. Meanwhile it cannot be approved."""
    stands_in_for: str | None = None
    """The giver in whose place the caller would vote, as their deputy."""


class ReportedReview(Review):
    waiting_in_run: int | None = None
    """How many reviews waited in its run as the report came, those of other agents included."""


class ReviewState(WireModel):
    status: ReviewStatus


class ReviewPage(WireModel):
    items: list[Review]
    next_cursor: str | None
