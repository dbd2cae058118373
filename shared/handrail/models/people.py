"""The people who have signed in, how they are told of reviews, and who stands in for whom."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from handrail.models.base import Id, RequestModel, WireModel

Channel = Literal["mail", "slack", "none"]


class KnownPerson(WireModel):
    """Someone as their newest sign-in described them."""

    user_id: str
    name: str | None
    """For showing only: people can often choose their own."""
    email: str | None
    """Only an address that the provider has verified."""
    groups: list[str]
    seen_at: datetime
    groups_seen_at: datetime | None
    """Groups that were seen over 30 days ago count for nothing."""
    channel: Channel
    slack_linked: bool


class Profile(KnownPerson):
    offered: list[Channel]
    """The channels that this deployment has set up."""


class PersonPage(WireModel):
    items: list[KnownPerson]
    next_cursor: str | None


class ChannelRequest(RequestModel):
    channel: Channel


class NamesRequest(RequestModel):
    ids: Annotated[list[Id], Field(max_length=200)]


class Names(WireModel):
    names: dict[str, str]
    """By user id. One that has no name, or none that the caller may see, is left out."""


class Reach(WireModel):
    """The people who may decide a review now, deputies included."""

    known: int
    reachable: int
    """Those of them who get messages."""
    has_channels: bool
    """Whether this deployment sends people mail or Slack messages at all."""


class SlackCode(WireModel):
    code: str
    """Sent to the bot, it links that Slack account to the caller."""
    expires_at: datetime
    url: str | None
    """Opens the conversation with the bot."""


class DelegationRequest(RequestModel):
    to: Id
    """The deputy's user id."""
    until: AwareDatetime
    """At most 30 days from now."""


class Delegation(WireModel):
    id: str
    user_id: str
    """The giver."""
    to: str
    until: datetime
    created_at: datetime


class DelegationPage(WireModel):
    items: list[Delegation]
    next_cursor: str | None
