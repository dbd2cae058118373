from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    LOST_DECISION = "decision lost"
    TWICE = "effect twice"
    UNAPPROVED = "effect unapproved"
    OTHER_ARGUMENTS = "effect with other arguments"
    MISREPORTED = "result untrue"
    DOUBT = "unknown without cause"
    STUCK = "stuck"
    MISSING_EVENT = "event missing"
    DISORDER = "event repeated or out of order"
    BAD_AUDIT = "audit log wrong"
    KEY = "key let too far"
    STOP = "dispatched under a stop"
    OVER_BUDGET = "over budget"
    STAGE = "stage skipped"
    HISTORY = "history wrong"
    ERASURE = "erasure wrong"
    UPGRADE = "changed by the upgrade"
    CRASH_SPREAD = "crash spread"
    OTHER_TOOL = "ran on a changed tool"
    TEXT = "text wrong"
    RESUME = "resume wrong"
    MARK = "mark wrong"
    BUDGET = "budget listed wrongly"
    SLACK = "vote from Slack wrong"
    TOKEN = "token wrong or shown"
    REFRESH = "refresh token used twice"
    SURPRISE = "unexpected answer"


class Violation(NamedTuple):
    kind: Kind
    detail: str
