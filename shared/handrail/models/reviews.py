"""Reviews, as they are requested, shown and decided."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool, StrictInt

from handrail.models.base import (
    AgentName,
    GraphVersion,
    Id,
    QueueName,
    RequestModel,
    Seconds,
    WireModel,
)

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


class ReviewRequest(RequestModel):
    user_id: Id
    node_id: Id
    node_exec_id: Id
    graph_exec_id: Id
    graph_id: Id
    input_data: Any
    graph_version: GraphVersion = 1
    block_name: str = "Block"
    """Shown to reviewers as `instructions`."""
    editable: StrictBool = False
    edit_schema: dict[str, Any] | None = None
    """A JSON Schema that edits must meet."""
    context: Any = None
    expires_in: Seconds | None = None
    """Can only shorten a policy's deadline."""
    resume_queue: QueueName | None = None
    claim: Id | None = None
    """Made up by the caller for one attempt; the first to read the decision gets `first_use`."""
    require_policy: StrictBool = False
    agent: AgentName | None = None
    """For the service key; by default `graph_id`, unless that is `chat`. A key has its own."""
    kind: Literal["approval", "question"] = "approval"
    """A question's `input_data` is what is asked, and its `edit_schema` is the answer's."""
    facts: dict[str, Any] | None = None
    """For the service key: what a tool looked up itself. Null says that looking them up failed."""
    opening: Id | None = None
    """Made up by the requester for one opening of its run, to know the reviews that it made."""
    repeat_of: Id | None = None
    """For the service key: an equal call that has just run. Only a person approves this one."""
    needs_person: StrictBool = False
    """For the service key: no grant or `allow` policy approves it."""
    tool_fingerprint: Id | None = None
    """For the service key: it changes with the tool, and a grant covers only an equal one."""
    withdrawn: StrictBool = False
    """For the service key: a review that does not exist yet is made already cancelled."""
    will_wait: StrictBool = False
    """A held request will follow, which then has nothing to write."""
    will_report: StrictBool = False
    """With `claim`: an outcome will follow, so the lack of one is listed as unknown."""
    dispatches: StrictBool = False
    """With `claim`: the action starts at once, so the claim also reports it as `dispatched`."""
    revises: Id | None = None
    """Which review this tries again, where several of its node were sent back in the run."""
    connection: ConnectedAccount | None = None
    """For the service key: the account that the tool will act with."""


class ReviewResult(WireModel):
    data: Any
    """The payload as decided."""
    status: ReviewStatus
    message: str = ""
    processed: bool
    node_exec_id: str


class Decision(WireModel):
    should_proceed: bool
    message: str
    review_result: ReviewResult


class ReviewDecision(Decision):
    """A decision as the SDK returns it."""

    first_use: bool = False
    """True for one claim only: act on `should_proceed and first_use` to act at most once."""


class ReviewAnswer(WireModel):
    review: Review
    decision: Decision | None
    """Null while the review waits."""
    first_use: bool
    review_url: str | None = None
    """Its page in the inbox."""


class GrantTerms(RequestModel):
    """The bounds of a standing approval across runs."""

    when: str | None = None
    """CEL over `data`, `user_id`, `agent`, `graph_id` and `node_id`."""
    max_uses: Annotated[StrictInt, Field(ge=1, le=2**31 - 1)]
    expires_in: Seconds


class Grant(WireModel):
    """A standing approval."""

    id: str
    user_id: str
    """The owner whose requests it covers."""
    graph_id: str
    agent: str | None = None
    """The one agent that it covers."""
    node_id: str
    graph_exec_id: str | None
    """The one run that it covers, or null for every run."""
    granted_by: str | None
    """Null for an owner who did not give it."""
    node_exec_id: str
    """The review whose approval made it."""
    policy: str | None
    when: str | None
    max_uses: int | None
    uses: int
    created_at: datetime
    expires_at: datetime
    revoked_at: datetime | None = None
    suspended: bool = False
    """Its giver was last seen without the group that let them give it, so it approves nothing."""


class ActionItem(RequestModel):
    node_exec_id: Id
    approved: StrictBool
    message: str | None = None
    reviewed_data: Any = None
    auto_approve_future: StrictBool = False
    digest: str | None = None
    grant: GrantTerms | None = None
    revise: StrictBool = False
    """With a rejection and a `message`: send it back for another try."""


class EditCheckRequest(RequestModel):
    reviewed_data: Any


class EditCheck(WireModel):
    """An edit as its tool would complete it, and where it would take the review."""

    payload: Any
    facts: dict[str, Any] | None
    totals: dict[str, int | float | str | None] | None = None
    """As they would be with the edit."""
    policy: str | None
    quorum: int


class ActionRequest(RequestModel):
    # More than a body can hold of real ones. The service has its own, lower limit.
    reviews: Annotated[list[ActionItem], Field(max_length=100_000)]


class ActionResponse(WireModel):
    approved_count: int
    rejected_count: int
    failed_count: int = 0
    error: str | None = None
    reviews: list[Review]


class CancelRequest(RequestModel):
    user_id: Id | None = None
    """For a service: the run's owner."""
    reason: str | None = Field(None, min_length=1, max_length=500)
    """What reviewers are told, in place of "Execution was stopped by user"."""
    node_exec_ids: Annotated[list[Id], Field(max_length=10_000)] | None = None
    opening: Id | None = None
    """With either, only the reviews that are listed, and those that this opening made."""


class CancelResponse(WireModel):
    cancelled_count: int
    reviews: list[Review]


class ReviewPage(WireModel):
    items: list[Review]
    next_cursor: str | None


class Budget(WireModel):
    """A total as it stands, for one combination of its `per` values. Amounts are decimal."""

    name: str
    per: list[str] | None
    """The values, as text. Null where they are erased, or were never kept."""
    per_names: list[str]
    """The expressions that give them, such as `agent`."""
    unit: str | None
    limit: str | None
    spent: str
    """What was approved in the period or the window, and not given back."""
    reserved: str
    """What waits."""
    left: str | None
    """The limit less both. It is negative once the limit is passed."""
    resets_at: datetime | None
    """The end of the period. Null for a window, which slides."""
    period: Literal["day", "week", "month"] | None
    tz: str | None
    window: float | None
    """In seconds."""


class BudgetPage(WireModel):
    names: list[str] = []
    """In the list of all: every total of the file, also those that are not on this page."""
    uncounted: dict[str, int] = {}
    """On its first page, by total: how many approvals it lacks, as it was unknown for them."""
    items: list[Budget]
    next_cursor: str | None


class ResumeMessage(WireModel):
    """Put on a resume queue, at least once, when a wait ends."""

    user_id: str
    graph_id: str
    graph_version: int
    graph_exec_id: str
    node_exec_id: str
    status: ReviewStatus
    waiting: int
    """How many reviews still wait in the run. Always 0 at the end of a tool call."""
