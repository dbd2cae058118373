"""A user's own accounts at other services, which tools act with."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from handrail.models.base import RequestModel, WireModel

_Text = Annotated[str, Field(min_length=1, max_length=8192)]


class Connection(WireModel):
    """One `[connection.NAME]` of the file, as it stands for one user."""

    name: str
    provider: str
    """The host at which the user signs in."""
    scopes: list[str]
    tools: list[str]
    """Those that act with it."""
    connected: bool
    account: str | None = None
    """The user's address or name there, if the provider gave it."""
    connected_at: datetime | None = None
    revoked: bool | None = None
    """After disconnecting: whether the provider confirmed that the tokens have ended."""


class ConnectionPage(WireModel):
    items: list[Connection]
    next_cursor: str | None = None


class ConnectionStart(RequestModel):
    return_to: _Text | None = None
    """A page of an allowed origin, to which the provider sends the browser in the inbox's place."""


class ConnectionStarted(WireModel):
    authorize_url: str


class ConnectionFinish(RequestModel):
    code: _Text
    state: _Text
    iss: _Text | None = None
    """If the provider sent one back, it must be the connection's issuer."""
