"""Which reviews a list, an export or a statistic is about."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from handrail.models import Resolution, ReviewStatus
from handrail.models.base import AgentName, Id
from handrail_review.person import Person, one_person, reader
from handrail_review.reviews.storage import reviews, search
from handrail_review.reviews.storage.reviews import EACH_VOTE, IS_WAITING, POLICY
from handrail_review.reviews.words import in_any_case, words_in
from handrail_service.identity.callers import Caller
from handrail_service.storage.database import Pool
from handrail_service.storage.sql import all_of, equal
from handrail_service.web.queries import Period

_COLUMNS = {
    *("status", "resolution", "kind", "user_id", "agent"),
    *("graph_id", "graph_exec_id", "node_id", "grant_id"),
}
_YES_OR_NO = {
    "decided": "resolution IS NOT NULL",
    "lapsed": "resolution IN ('expired', 'cancelled')",
    "waited": reviews.HAS_WAITED,
    "edited": f"{reviews.IS_PEOPLES_VERDICT} AND {reviews.WAS_EDITED}",
    "has_policy": f"{POLICY} IS NOT NULL",
    "has_agent": "agent IS NOT NULL",
}
# Its globs of users and nodes are left to the caller, since SQL cannot match them.
_WITHIN_A_KEY = f"""agent = :own_agent AND (
    connection IS NULL
    OR {reviews.readable("connection")} ->> 'name' = ANY(:own_connections::text[])
)"""
# As in `views.show`, an owner learns of other people's votes only as one of the reviewers.
_SHOWN_TO_PERSON = """(
    vote ->> 'user_id' = :person OR normalize(user_id, NFKC) !~ :own_ids
    OR (terms ->> 'allow_owner')::boolean AND (terms -> 'reviewers')::jsonb ?| :principals::text[]
)"""


class Filters(Period, use_attribute_docstrings=True):
    status: ReviewStatus | None = None
    resolution: Resolution | None = None
    kind: Literal["approval", "question"] | None = None
    user_id: Id | None = None
    agent: AgentName | None = None
    graph_id: Id | None = None
    graph_exec_id: Id | None = None
    node_id: Id | None = None
    grant_id: Id | None = None
    """The standing approval that approved it."""
    policy: Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=1000)] | None = None
    decided_by: Id | None = None
    """A user who has voted on it."""
    vote: Literal["approved", "rejected"] | None = None
    """How `decided_by` voted or, with nobody named, how anyone did."""
    voter: Id | None = None
    """A user who has voted on it too, either way."""
    outcome: Literal["dispatched", "succeeded", "failed", "cancelled", "unknown", "none"] | None = (
        None
    )
    """An action whose report is overdue is `unknown`."""
    decided: bool | None = None
    lapsed: bool | None = None
    """Whether it expired or was withdrawn."""
    waited: bool | None = None
    """Whether people decided it or it expired, so that statistics count its wait."""
    edited: bool | None = None
    """Whether people decided it with an edit. A question's answer is none."""
    has_policy: bool | None = None
    has_agent: bool | None = None
    q: Annotated[str, Field(max_length=200)] | None = None
    """Words, in any order."""


@dataclass
class Selection:
    """Conditions on the table of reviews. Those for `person` are left to each statement."""

    person: Person | None
    vote_is_shown: str
    """A condition on a `vote` of `EACH_VOTE`."""
    conditions: list[str] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)

    def add(self, condition: str, /, **values: Any) -> None:
        self.conditions.append(condition)
        self.values |= values


def values_for(person: Person) -> dict[str, Any]:
    spellings = map(in_any_case, (person.user_id, one_person(person.user_id)))
    own_ids = f"^({'|'.join(spellings)})$"
    away = [(giver.user_id, name) for giver in person.stands_in_for for name in giver.principals]
    return {
        "person": person.user_id,
        "principals": list(person.principals),
        "own_ids": own_ids,
        "givers": [giver for giver, _ in away],
        "givers_principals": [name for _, name in away],
    }


async def select(database: Pool, caller: Caller, filters: Filters) -> Selection:
    if person := reader(caller):
        chosen = Selection(person, _SHOWN_TO_PERSON, values=values_for(person))
    else:
        chosen = Selection(None, "false" if caller.key else "true")
    if key := caller.key:
        chosen.add(_WITHIN_A_KEY, own_agent=key.agent, own_connections=key.connections)
    _add_plain_filters(chosen, filters)
    _add_votes(chosen, filters)
    await _add_period(database, chosen, filters)
    if words := words_in(filters.q or ""):
        condition, values = search.holds_all(words, chosen.vote_is_shown)
        chosen.add(condition, **values)
    names = filter(None, (filters.policy, filters.decided_by, filters.voter))
    if indexed := [*(word.stem for word in words), *names]:
        positions = await search.candidates(database, indexed)
        if positions is not None:
            chosen.add("position = ANY(:candidates)", candidates=positions)
    return chosen


def _add_plain_filters(chosen: Selection, filters: Filters) -> None:
    if values := filters.model_dump(include=_COLUMNS, exclude_none=True):
        chosen.add(all_of(equal(values)), **values)
    if filters.policy:
        chosen.add(f"{POLICY} = :policy", policy=filters.policy)
    if filters.status is ReviewStatus.WAITING or filters.decided is False:
        chosen.add(IS_WAITING)
    for name, condition in _YES_OR_NO.items():
        if (wanted := getattr(filters, name)) is not None:
            chosen.add(condition if wanted else f"({condition}) IS NOT TRUE")
    if filters.outcome == "unknown":
        chosen.add(reviews.IS_UNKNOWN)  # Which has an index.
    elif filters.outcome:
        chosen.add(f"coalesce({reviews.OUTCOME}, 'none') = :outcome", outcome=filters.outcome)


def _add_votes(chosen: Selection, filters: Filters) -> None:
    def has_vote(*conditions: str) -> str:
        return (
            f"EXISTS (SELECT FROM {EACH_VOTE} WHERE {all_of([*conditions, chosen.vote_is_shown])})"
        )

    of_one_vote = ["vote ->> 'user_id' = :decided_by"] if filters.decided_by else []
    if filters.vote:
        of_one_vote.append(f"(vote ->> 'approved')::boolean IS {filters.vote == 'approved'}")
    if of_one_vote:
        chosen.add(has_vote(*of_one_vote), decided_by=filters.decided_by)
    if filters.voter:
        chosen.add(has_vote("vote ->> 'user_id' = :voter"), voter=filters.voter)


async def _add_period(database: Pool, chosen: Selection, period: Period) -> None:
    """Lists go by position, so they are also told between which positions the period lies."""
    ends = {"created_at >= :since": period.since, "created_at < :until": period.until}
    if not any(ends.values()):
        return
    within = all_of(condition for condition, moment in ends.items() if moment)
    moments = {"since": period.since, "until": period.until}
    # With no `+ 0`, the planner would look for each end along the index of positions.
    span = f"SELECT min(position + 0), max(position + 0) FROM {reviews.table} WHERE {within}"
    (row,) = await database.fetch(span, **moments)
    first, last = row.values()
    chosen.add(f"{within} AND position BETWEEN :first AND :last", **moments, first=first, last=last)
