"""A program's side of a review: asking for one, reading its decision, and withdrawing it."""

from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool

from handrail.models.base import (
    AgentName,
    GraphVersion,
    Id,
    QueueName,
    RequestModel,
    Seconds,
    WireModel,
)
from handrail.models.reviews import ConnectedAccount, Review, ReviewStatus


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
