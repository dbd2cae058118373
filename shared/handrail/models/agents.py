"""Agents' keys, and the stops that halt agents."""

import re
from datetime import datetime
from typing import Annotated, Self

from pydantic import ConfigDict, Field, StrictBool, field_validator, model_validator

from handrail.models.base import AgentName, Id, QueueName, RequestModel, Seconds, WireModel

KEY_PREFIX = "hr_"
KEY_PATTERN = re.compile(KEY_PREFIX + r"[A-Za-z0-9_-]{43}")
MAX_SCOPE_ITEMS = 100
STOP_FIELDS = ("agent", "node_id", "user_id", "graph_exec_id")

_Globs = Annotated[list[Id], Field(min_length=1, max_length=MAX_SCOPE_ITEMS)]


class HoldsNoKey(RequestModel):
    """Whoever deals with a leaked key is apt to paste it, and the audit log forgets nothing."""

    @field_validator("*")
    @classmethod
    def _is_no_key(cls, value: object) -> object:
        if KEY_PATTERN.search(str(value)):
            raise ValueError("This holds an agent's key, which must not be stored; give its id")
        return value


class KeyRequest(HoldsNoKey):
    # A key for "support " would look like support's, and miss its policies and stops.
    model_config = ConfigDict(str_strip_whitespace=True)

    agent: Annotated[str, Field(pattern=r"^[A-Za-z0-9 ._-]{1,64}$")]
    personal: StrictBool = False
    """A key that acts for its maker alone. Any other needs an admin."""
    nodes: _Globs | None = None
    """Globs of the steps and tools that it may ask for; all by default."""
    users: _Globs | None = None
    """Globs of the users that it may act for; all by default."""
    groups: Annotated[list[Id], Field(max_length=MAX_SCOPE_ITEMS)] = []
    """The groups that it may claim for a user."""
    queues: Annotated[list[QueueName], Field(max_length=MAX_SCOPE_ITEMS)] = []
    """The resume queues that it may name."""
    connections: Annotated[list[Id], Field(max_length=MAX_SCOPE_ITEMS)] = []
    """The connections by which it may act with its users' own accounts."""
    expires_in: Seconds | None = None


class Key(WireModel):
    """What an agent's key may do. The key itself is never stored."""

    id: str
    agent: str
    personal: bool
    nodes: list[str]
    users: list[str]
    groups: list[str]
    queues: list[str]
    connections: list[str] = []
    id_prefix: str
    """What the ids of its reviews must start with. It is empty unless the key is personal."""
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None = None
    last_used_at: datetime | None = None


class NewKey(Key):
    key: str = Field(repr=False)
    """Shown this once."""


class KeyPage(WireModel):
    items: list[Key]
    next_cursor: str | None


class AgentActivity(WireModel):
    agent: str
    owner: str | None
    """The person whose personal keys these are. Null for an organisation's agent."""
    runs_under_way: int
    reviews_waiting: int
    active_keys: int
    last_active_at: datetime | None


class AgentPage(WireModel):
    items: list[AgentActivity]
    next_cursor: str | None


class StopRequest(HoldsNoKey):
    """A stop covers what matches all the fields that are given."""

    reason: Annotated[str, Field(max_length=500, pattern=r"\S")]
    agent: AgentName | None = None
    node_id: Id | None = None
    user_id: Id | None = None
    graph_exec_id: Id | None = None
    all: StrictBool = False
    """Must be true for a stop of everything, so that a forgotten field cannot cause one."""

    @model_validator(mode="after")
    def _says_what_to_stop(self) -> Self:
        if self.all == any(getattr(self, name) is not None for name in STOP_FIELDS):
            raise ValueError(f"Give either `all: true`, or some of {', '.join(STOP_FIELDS)}")
        return self


class Stop(WireModel):
    id: str
    reason: str
    agent: str | None
    node_id: str | None
    user_id: str | None
    graph_exec_id: str | None
    created_by: str | None
    """Null for a caller who is neither an admin nor its maker."""
    created_at: datetime
    lifted_at: datetime | None = None


class StopPage(WireModel):
    items: list[Stop]
    next_cursor: str | None
