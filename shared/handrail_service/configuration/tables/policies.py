"""The tables by which requests are judged."""

import math
import re
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from handrail.models.base import Id, check_id
from handrail.models.tools import CHAT
from handrail_service.configuration.settings import Duration
from handrail_service.configuration.tables.base import Section
from handrail_service.zones import read_zone

Action = Literal["review", "allow", "deny"]
Period = Literal["day", "week", "month"]

MAX_STAGES = 10
LONGEST_WINDOW = 31 * 86400
_FOR_ANY_ACTION = {"name", "nodes", "when", "action", "notify", "intended"}


def _check_principal(text: str) -> str:
    kind, _, name = text.partition(":")
    if kind not in ("user", "group") or name != name.strip():
        raise ValueError(f"{text!r} is neither user:NAME nor group:NAME")
    check_id(name)
    return text


Principal = Annotated[str, AfterValidator(_check_principal)]
# It decides no request, so adding a word must not end grants or outdate reviews.
Intended = Annotated[list[str], Field(exclude=True)]


class StageTable(Section):
    reviewers: Annotated[list[Principal], Field(min_length=1)]
    quorum: Annotated[int, Field(ge=1, le=100)] = 1
    escalate_after: Duration | None = None
    """With `escalate_to`, it takes the place of the policy's for this stage."""
    escalate_to: list[Principal] = []


class PolicyTable(Section):
    name: Id
    nodes: Annotated[list[Id], Field(min_length=1)]
    when: str | None = None
    action: Action = "review"
    reviewers: list[Principal] = []
    quorum: Annotated[int, Field(ge=1, le=100)] = 1
    stages: Annotated[list[StageTable], Field(min_length=1, max_length=MAX_STAGES)] | None = None
    allow_owner: bool | None = None
    allow_grants: bool | None = None
    show_run: bool = False
    expires_in: Duration | None = None
    escalate_after: Duration | None = None
    escalate_to: list[Principal] = []
    remind_every: Annotated[Duration, Field(ge=1)] | None = None
    allow_delegation: bool = False
    decide_in_slack: bool = False
    intended: Intended = []
    # Secrets, which only deliveries expand and use.
    notify: list[str] = Field(default=[], exclude=True, repr=False)

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if self.action != "review" and (idle := self.model_fields_set - _FOR_ANY_ACTION):
            raise ValueError(f'{min(idle)} has no effect where action is "{self.action}"')
        if self.stages and (both := self.model_fields_set & {"reviewers", "quorum"}):
            raise ValueError(f"stages take the place of {min(both)}; give it in each stage")
        if not (self.reviewers or self.stages) and self.allow_owner is False:
            raise ValueError("allow_owner = false needs reviewers, or nobody could decide")
        self._check_escalation(self)
        _check_quorum(self.quorum, {*self.reviewers, *self.escalate_to}, not self.reviewers)
        needed, named = 0, set[str]()
        for number, stage in enumerate(self.stages or ()):
            asked = {*stage.reviewers, *(stage.escalate_to or self.escalate_to)}
            needed, named = needed + stage.quorum, named | asked
            try:
                self._check_escalation(stage)
                _check_quorum(stage.quorum, asked)
                if _are_fewer(named, needed):
                    raise ValueError(f"{needed} people are needed; each approves in one stage only")
            except ValueError as fault:
                raise ValueError(f"stages.{number}: {fault}") from None
        return self

    def _check_escalation(self, step: "PolicyTable | StageTable") -> None:
        if bool(step.escalate_after) != bool(step.escalate_to):
            raise ValueError("escalate_after and escalate_to need each other")
        if self.expires_in and step.escalate_after and step.escalate_after >= self.expires_in:
            raise ValueError("escalate_after must be shorter than expires_in")


def _check_quorum(quorum: int, named: set[str], has_owner: bool = False) -> None:
    if _are_fewer(named, quorum - has_owner):
        people = len(named) + has_owner
        raise ValueError(f"quorum is {quorum}, but reviewers lets only {people} decide")


def _are_fewer(named: set[str], needed: int) -> bool:
    return len(named) < needed and not any(name.startswith("group:") for name in named)


def _check_window(seconds: float) -> float:
    if seconds > LONGEST_WINDOW:
        raise ValueError("a window is at most 31d")
    return seconds


def _check_has_unit(window: Any) -> Any:
    """Refuse a bare number. It would mean seconds, so a budget for "24" would refill all day."""
    if re.fullmatch(r"[\d.]+", number := str(window).strip()):
        raise ValueError(f'give a unit, as in "{number}h" or "{number}d"')
    return window


def _check_name(variable: str, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
        raise ValueError(f"conditions say {variable}.NAME, so a name is letters, digits and _")
    return name


def check_total_value(value: Any) -> Any:
    if type(value) not in (int, float) or not 0 <= value < math.inf:
        raise ValueError("must be a number, 0 or more, such as 2000.50 with no quotes")
    return value


TotalValue = Annotated[Any, AfterValidator(check_total_value)]


class TotalTable(Section):
    name: Annotated[str, AfterValidator(partial(_check_name, "totals"))]
    nodes: Annotated[list[Id], Field(min_length=1)]
    sum: str | None = None
    per: list[str] = []
    window: (
        Annotated[Duration, BeforeValidator(_check_has_unit), AfterValidator(_check_window)] | None
    ) = None
    period: Period | None = None
    tz: Annotated[str, AfterValidator(lambda name: str(read_zone(name)))] = "UTC"
    limit: TotalValue = None
    unit: Annotated[str, Field(min_length=1, max_length=40)] | None = None
    count_failed: bool = True
    intended: Intended = []

    @model_validator(mode="after")
    def _has_one_span(self) -> Self:
        if (self.window is None) == (self.period is None):
            raise ValueError('give either a window, such as "24h", or a period, such as "day"')
        if self.window and "tz" in self.model_fields_set:
            raise ValueError("tz has no effect on a window, which slides; it is for a period")
        return self


class MarkTable(Section):
    name: Annotated[str, AfterValidator(partial(_check_name, "marks"))]
    nodes: Annotated[list[Id], Field(min_length=1)]
    scope: Literal["run", "agent"] = "run"
    intended: Intended = []


def _those_that_are_set(marks: Any) -> Any:
    """`{read_outside = true}`, as one would write it beside `totals`, is `["read_outside"]`."""
    if isinstance(marks, dict) and all(type(value) is bool for value in marks.values()):
        return [name for name, is_set in marks.items() if is_set]
    return marks


class ExampleTable(Section):
    node: Id
    agent: str | None = None
    user_id: Id = "user"
    graph_id: Id = CHAT
    data: Any = {}
    facts: dict[str, Any] | None = None
    totals: dict[str, TotalValue] = {}
    marks: Annotated[list[str], BeforeValidator(_those_that_are_set)] = []
    expect: str | None = None
    """A policy's name; or "", where none should match."""
    action: Action | None = None
    reviewers: list[Principal] | None = None
    """Those of every stage, in any order. None are named where the owner decides."""
    quorum: int | None = None

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not self.model_fields_set & {"expect", "action", "reviewers", "quorum"}:
            raise ValueError("say what should happen, with expect, action, reviewers or quorum")
        return self
