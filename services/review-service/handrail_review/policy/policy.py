"""One `[[policy]]` of `handrail.toml`."""

from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from handrail import jsontext
from handrail.models.base import Id, check_id
from handrail.service.config_file import Section
from handrail.service.settings import Duration
from handrail_review.policy.condition import CannotEvaluate, Condition, Facts
from handrail_review.policy.terms import Terms

Action = Literal["review", "allow", "deny"]

_FOR_ANY_ACTION = {"name", "nodes", "when", "action", "notify"}


def _check_principal(text: str) -> str:
    kind, _, name = text.partition(":")
    if kind not in ("user", "group") or name != name.strip():
        raise ValueError(f"{text!r} is neither user:NAME nor group:NAME")
    check_id(name)
    return text


Principal = Annotated[str, AfterValidator(_check_principal)]


class Policy(Section):
    name: Id
    nodes: Annotated[list[Id], Field(min_length=1)]
    when: Annotated[str, AfterValidator(lambda source: Condition(source).source)] | None = None
    action: Action = "review"
    reviewers: list[Principal] = []
    quorum: Annotated[int, Field(ge=1, le=100)] = 1
    allow_owner: bool | None = None
    allow_grants: bool | None = None
    expires_in: Duration | None = None
    escalate_after: Duration | None = None
    escalate_to: list[Principal] = []
    # Secrets, which only deliveries expand and use.
    notify: list[str] = Field(default=[], exclude=True, repr=False)

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if self.action != "review" and (idle := self.model_fields_set - _FOR_ANY_ACTION):
            raise ValueError(f'{min(idle)} has no effect where action is "{self.action}"')
        if bool(self.escalate_after) != bool(self.escalate_to):
            raise ValueError("escalate_after and escalate_to need each other")
        if self.expires_in and self.escalate_after and self.escalate_after >= self.expires_in:
            raise ValueError("escalate_after must be shorter than expires_in")
        if not self.reviewers and self.allow_owner is False:
            raise ValueError("allow_owner = false needs reviewers, or nobody could decide")
        named = {*self.reviewers, *self.escalate_to}
        people = len(named) + (not self.reviewers)
        if self.quorum > people and not any(name.startswith("group:") for name in named):
            raise ValueError(f"quorum is {self.quorum}, but reviewers lets only {people} decide")
        return self

    @cached_property
    def terms(self) -> Terms:
        owner_decides = not self.reviewers
        return Terms(
            policy=self.name,
            fingerprint=jsontext.digest(self.model_dump(exclude_defaults=True)),
            reviewers=tuple(dict.fromkeys(self.reviewers)),
            quorum=self.quorum,
            allow_owner=owner_decides if self.allow_owner is None else self.allow_owner,
            allow_grants=owner_decides if self.allow_grants is None else self.allow_grants,
            expires_in=self.expires_in,
            escalate_after=self.escalate_after,
            escalate_to=tuple(dict.fromkeys(self.escalate_to)),
        )

    @cached_property
    def _condition(self) -> Condition | None:
        return None if self.when is None else Condition(self.when)

    def names(self, node_id: str) -> bool:
        return any(fnmatchcase(node_id, glob) for glob in self.nodes)

    def test(self, facts: Facts) -> tuple[bool, str]:
        """Whether a request meets this policy, and why."""
        if not self.names(facts.node_id):
            return False, "it does not name the node"
        if self._condition is None:
            return True, "it names the node, and has no condition"
        try:
            holds = self._condition.holds(facts)
        except CannotEvaluate as error:
            why = f"`{self.when}` cannot be evaluated ({error}), so it fails closed"
            return self.action != "allow", why
        return holds, f"`{self.when}` is {str(holds).lower()}"

    def matches(self, facts: Facts) -> bool:
        return self.test(facts)[0]
