"""A stored call, and every way in which its status may change."""

from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self

from msgspec import Struct, field
from msgspec.structs import replace

from handrail import jsontext, tracing
from handrail.models import Key, Progress, Review
from handrail.models import OperationStatus as Status
from handrail.tools import results
from handrail.tools.results import Output
from handrail_tools.operations.versions import Identity
from handrail_tools.toolbox.ending import Ending
from handrail_tools.toolbox.output_limit import within_limit

# In `review_terms`: the scope of the agent's key, for a call of a built-in tool.
KEY_SCOPE = "key_scope"
LAPSED = "the server that ran it crashed or lost its connection"
RESTORED = "the database was restored from a backup that was made before the call had ended"
_MAY_BECOME = {
    Status.AWAITING_REVIEW: set(Status) - {Status.RUNNING, Status.SUCCEEDED},
    Status.QUEUED: set(Status) - {Status.QUEUED, Status.SUCCEEDED, Status.REJECTED},
    Status.RUNNING: set(Status) - {Status.AWAITING_REVIEW, Status.RUNNING, Status.REJECTED},
    Status.UNKNOWN: {Status.SUCCEEDED, Status.FAILED, Status.UNKNOWN},
}


def now() -> datetime:
    return datetime.now(UTC)


class Claim(NamedTuple):
    """One version of an operation, which whoever made it may go on working on."""

    id: str
    version: int


class Operation(Struct, frozen=True, kw_only=True):
    """Each method returns the next version, which counts only once it is saved."""

    id: str
    user_id: str
    agent: str | None = None
    session_id: str
    tool_call_id: str
    tool_name: str
    fingerprint: str
    """Of the name and the arguments as first sent."""
    join_key: str | None = None
    opening: str | None = None
    groups: list[str]
    arguments: dict[str, Any] | None
    """As sent; for a reviewed call, the review's payload."""
    reviewed: bool = False
    review_terms: dict[str, Any] | None = None
    """What else the review is requested with."""
    has_facts: bool = False
    facts: dict[str, Any] | None = None
    """What its tool looked up; None if that failed. They are never shown to the caller."""
    tool_digest: str | None = None
    """Of its tool's description and schema. An old row has none, until a runner gives it one."""
    tool_version: str | None = None
    account_id: str | None = None
    """The user's connection as it was when the call was made, if its tool has one."""
    approved_digest: str | None = None
    edited: bool = False
    review_message: str | None = None
    """The note that it was approved with."""
    read_only: bool
    idempotent: bool
    status: Status
    version: int = 0
    """The fence: a change is saved only over the version that it was made from."""
    attempts: int = 0
    progress: dict[str, Any] | None = None
    output: str | None = None
    settled_by: str | None = None
    trace: str | None = field(default_factory=tracing.current)
    created_at: datetime = field(default_factory=now)
    started_at: datetime | None = None
    finished_at: datetime | None = None
    erased_by: str | None = None
    """The batch of an erasure that removed all that it held."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.user_id, self.session_id, self.tool_call_id

    @property
    def claim(self) -> Claim:
        return Claim(self.id, self.version)

    @property
    def tool_identity(self) -> Identity:
        return Identity(self.tool_digest, self.tool_version)

    @property
    def connection(self) -> str | None:
        """The name of its tool's connection, until the call's content is dropped."""
        name: str | None = (self.review_terms or {}).get("connection", {}).get("name")
        return name

    @property
    def key_scope(self) -> dict[str, list[str]] | None:
        scope: dict[str, list[str]] | None = (self.review_terms or {}).get(KEY_SCOPE)
        return scope

    def is_too_wide_for(self, key: Key) -> bool:
        """Whether it is a built-in read whose result may hold what `key` could not have read."""
        if (scope := self.key_scope) is None:
            return False
        if not scope:
            return True
        has_its_nodes = "*" in key.nodes or set(scope["nodes"]) <= set(key.nodes)
        return not (has_its_nodes and set(scope["connections"]) <= set(key.connections))

    @property
    def has_lapsed(self) -> bool:
        """Whether it is `unknown` only because its lease ran out.

        Its runner may still know that it was never sent, or how it ended.
        """
        return self._is_unknown_because(LAPSED)

    def await_review(self, **changes: Any) -> Self:
        """Ask on other terms, as a call may until its review exists."""
        return self._become(Status.AWAITING_REVIEW, reviewed=True, **changes)

    def skip_review(self, given: dict[str, Any]) -> Self:
        """For a call whose tool ceased to be reviewed just as it was made."""
        return self._become(Status.QUEUED, reviewed=False, arguments=given)

    def approve(self, review: Review) -> Self:
        return self._become(
            Status.QUEUED,
            arguments=review.payload,
            approved_digest=review.digest,
            edited=bool(review.was_edited),
            review_message=review.review_message or None,
        )

    def start(self) -> Self:
        if self.reviewed and self.approved_digest is None:
            raise RuntimeError(f"Operation {self.id} has no approval")
        return self._become(Status.RUNNING, attempts=self.attempts + 1, started_at=now())

    def end(self, status: Status, output: Output) -> Self:
        text = results.encode(output, self.session_id)
        return self._become(status, output=text, finished_at=now())

    def finish(self, ending: Ending, progress: Progress | None, max_bytes: int) -> Self:
        """End with what the tool returned or raised."""
        last = replace(self, progress=progress.model_dump()) if progress else self
        output = ending.output | self.remarks(ending.status)
        return last.end(ending.status, within_limit(output, self.session_id, max_bytes))

    def fail(self, code: str, cause: str) -> Self:
        """End a call that cannot go on, without claiming that an earlier dispatch did nothing."""
        if self._may_have_had_effect:
            return self.give_up(cause)
        words = "did not finish" if self.attempts else "did not run"
        return self.end(Status.FAILED, results.error(code, f"{self.tool_name} {words}: {cause}"))

    def refuse(self, output: Output) -> Self:
        """As `fail`, with the answer that a new call would get."""
        if self._may_have_had_effect:
            return self.give_up("it was interrupted, and could not be tried again")
        return self.end(Status.FAILED, output)

    def cancel(self, message: str = "The call was cancelled", **more: Any) -> Self:
        if self._may_have_had_effect:
            return self.give_up("it was cancelled after it had started")
        return self.end(Status.CANCELLED, {"type": "cancelled", "message": message, **more})

    def cancel_unsent(self) -> Self:
        """For a call that was claimed, but is known not to have reached its tool."""
        return self._unclaimed.cancel()

    def halt(self, reason: str) -> Self:
        """End a call that a stop covers. It may have been claimed, but not yet dispatched."""
        unclaimed = self._unclaimed if self.status is Status.RUNNING else self
        # Not `stopped`, which tells a caller to repeat the call once the stop is lifted.
        return unclaimed.cancel(reason, cancelled_by="stop")

    def under(self, claimed: "Operation", patience: float) -> Self | None:
        """This version as the runner that holds `claimed` sees it. None if that claim is gone.

        If only the lease has lapsed, it counts as still running. After `patience` seconds it stays
        unknown, as someone may have done the work by hand.
        """
        if not self._is_attempt_of(claimed):
            return None  # That claim was never stored, has been undone, or was followed by another.
        if self._is_unknown_because(RESTORED):
            return None  # It may have been undone, and the call run, since the backup.
        has_just_ended = self.finished_at and now() - self.finished_at < timedelta(seconds=patience)
        if self.status is Status.QUEUED or (self.has_lapsed and has_just_ended):
            return replace(self, status=Status.RUNNING, output=None, finished_at=None)
        return self

    def in_place_of(self, stored: "Operation") -> Self | None:
        """This result as the version after `stored`, if that lapsed while its runner had it."""
        is_known = self.status in (Status.SUCCEEDED, Status.FAILED)
        if is_known and stored.has_lapsed and stored._is_attempt_of(self):
            return replace(self, version=stored.version + 1)
        return None

    def never_sent(self, failure: str | None = None) -> Self | None:
        """Undo its claim, which reached no tool. With a `failure`, it is not queued."""
        if self.status is Status.RUNNING:
            unclaimed = self._unclaimed
            if failure:
                return unclaimed.fail("unavailable", failure)
            return unclaimed._become(Status.QUEUED)
        if self.status is Status.UNKNOWN and self.attempts == 1 and not self.erased_by:
            # It was cancelled, or has been unknown for long, so it must not run after all.
            return self._unclaimed.fail("interrupted", "it was given up before it was sent")
        return None

    def give_up(self, cause: str) -> Self:
        """End a call that may or may not have had its effect."""
        output = results.outcome_unknown(self.tool_name, cause)
        return self.end(Status.UNKNOWN, output | self.remarks(Status.UNKNOWN))

    def recover(self, cause: str, max_attempts: int) -> Self:
        """After a crash in mid-run."""
        if self._may_run_again and self.attempts < max_attempts:
            return self._become(Status.QUEUED)
        return self.fail("interrupted", cause)

    def after_restore(self) -> Self | None:
        """For a call that is unfinished or unknown in a backup. None if nothing could run it."""
        is_still_open = self.status is not Status.UNKNOWN or self.has_lapsed
        return self.give_up(RESTORED) if is_still_open else None

    def requeue(self, cause: str) -> Self:
        """After a shutdown in mid-run, which, unlike a crash, the call cannot have caused."""
        if self._may_run_again:
            return self._become(Status.QUEUED, started_at=None)
        return self.fail("interrupted", cause)

    def is_settled_so(self, status: Status, message: str | None, admin: str) -> bool:
        if (self.settled_by, self.status) != (admin, status):
            return False
        said = self._finding(status, message)
        return self.output is None or jsontext.loads_trusted(self.output)["message"] == said

    def settle(self, status: Status, message: str | None, admin: str) -> Self:
        said = self._finding(status, message)
        output: Output = {"type": "result", "message": said, "data": None}
        if status is Status.FAILED:
            output = results.error("settled_as_failed", said)
        return replace(self.end(status, output | self.remarks(status)), settled_by=admin)

    def remarks(self, ending: Status) -> Output:
        """What the model is told beside the tool's own output."""
        said: Output = {"arguments": self.arguments, "was_edited": True} if self.edited else {}
        if self.review_message:
            said["review_message"] = self.review_message
        if ending is Status.UNKNOWN:
            said["operation_id"] = self.id  # For the admin who must settle it.
        return said

    @property
    def _unclaimed(self) -> Self:
        attempts = self.attempts - 1
        return replace(self, attempts=attempts, started_at=self.started_at if attempts else None)

    @property
    def _may_run_again(self) -> bool:
        return self.idempotent or self.read_only

    @property
    def _may_have_had_effect(self) -> bool:
        return self.attempts > 0 and not self.read_only

    def _is_unknown_because(self, cause: str) -> bool:
        if self.status is not Status.UNKNOWN or self.output is None or self.erased_by:
            return False
        said = jsontext.loads_trusted(self.output)["message"]
        return bool(said == results.outcome_unknown(self.tool_name, cause)["message"])

    def _is_attempt_of(self, other: "Operation") -> bool:
        return (self.started_at, self.attempts) == (other.started_at, other.attempts)

    def _finding(self, status: Status, message: str | None) -> str:
        note = None if self.erased_by else message
        return note or f"An admin found that {self.tool_name} {status}"

    def _become(self, status: Status, **changes: Any) -> Self:
        if status not in _MAY_BECOME.get(self.status, ()):
            raise RuntimeError(f"Operation {self.id} cannot go from {self.status} to {status}")
        return replace(self, status=status, version=self.version + 1, **changes)
