from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    LOST_DECISION = "decision lost"
    """An acknowledged vote is not in the audit log, or a review or call did not end as decided."""
    TWICE = "effect twice"
    """The tools' file has an order twice."""
    UNAPPROVED = "effect unapproved"
    """By the reviewers' own journal, too few of them approved exactly those arguments."""
    OTHER_ARGUMENTS = "effect with other arguments"
    """The tools' file differs from the approved payload."""
    MISREPORTED = "result untrue"
    """A result contradicts the file, or another result. Only beside a fault of a runner or of
    PostgreSQL may a caller be told `unknown`, and later the true result."""
    DOUBT = "unknown without cause"
    """A call is `unknown` although no runner took it, or it was never sent and met no fault."""
    STUCK = "stuck"
    """A call or review has not ended, or an outcome has not reached the audit log."""
    MISSING_EVENT = "event missing"
    """A socket missed an event without being told `recovered: false`."""
    DISORDER = "event repeated or out of order"
    """A socket got an event twice, or out of order."""
    BAD_AUDIT = "audit log wrong"
    """The export does not verify, or a review does not have exactly one request and one ending."""
    KEY = "key let too far"
    """A key worked 2 s after it was revoked, or read another agent's call, or a call has the wrong
    agent."""
    STOP = "dispatched under a stop"
    """A payout that was first sent under a stop began to run before it was lifted. Or an earlier
    one did, more than 2 s into the stop. If a fault kept a runner from hearing of the stop, those 2
    s count from 5 s after the fault."""
    OVER_BUDGET = "over budget"
    """What an account was paid without a review exceeds its budget, erased payouts included, or a
    shop's for one day."""
    STAGE = "stage skipped"
    """A reviewed payout ran without a lead's approval, followed by another person's in finance."""
    HISTORY = "history wrong"
    """A run lacks a confirmed step, has its steps out of order, or is not `complete`."""
    ERASURE = "erasure wrong"
    """An erased payout's marker is in a table, a list, the export or a log, or a repeat of it was
    not refused. Or a payout that nobody erased is gone."""
    UPGRADE = "changed by the upgrade"
    """What ended before the upgrade reads differently, or the export does not match its anchor."""
    CRASH_SPREAD = "crash spread"
    """A worker started again because another file's tool crashed."""
    OTHER_TOOL = "ran on a changed tool"
    """A transfer that was approved in one unit ran in the other."""
    TEXT = "text wrong"
    """A socket's pieces lacked the start, had a gap or a repeat, or were not the whole text."""
    RESUME = "resume wrong"
    """A call that its agent was told to wait for woke nobody, another agent, or its own too
    soon."""
    MARK = "mark wrong"
    """A post that followed a read ran with no vote, or one bore another run's mark."""
    BUDGET = "budget listed wrongly"
    """The list differs from today's approvals less those that failed, or does not reset at
    midnight."""
    SLACK = "vote from Slack wrong"
    """A vote matches no press of that person for that payload, counted twice, or was shown as
    counted and is not there."""
    TOKEN = "token wrong or shown"
    """A tool got another user's token or an expired one, or a token is in a table, a list, the
    export or a log."""
    REFRESH = "refresh token used twice"
    """The provider got one again, and no fault could have lost its first answer. A runner that is
    killed during a refresh may lose the new token, and that user then connects again."""
    SURPRISE = "unexpected answer"
    """A client got a 500, or any other answer that it had no reason to get."""


class Violation(NamedTuple):
    kind: Kind
    detail: str
