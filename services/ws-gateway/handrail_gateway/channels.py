"""Where events go. Routing is by owner, kind and id, so no id can pose as another's channel."""

from collections.abc import Iterable
from typing import Final

RUN: Final = "run"
TEXT: Final = "text"
GRAPH: Final = "graph"
USER: Final = "user"
GROUP: Final = "group"

Channel = tuple[str, str, str]
"""A kind, a user or group, and the id of a run or graph (empty for notifications)."""


def notifications_of(user_id: str, groups: Iterable[str]) -> list[Channel]:
    return [(USER, user_id, ""), *((GROUP, group, "") for group in set(groups))]


def text_of(run: Channel) -> Channel:
    """Where a run's text goes. Its frames show the run's own label."""
    return TEXT, run[1], run[2]


def label(channel: Channel) -> str | None:
    """The `channel` that frames show."""
    kind, user_id, name = channel
    if kind in (RUN, TEXT):
        return f"{user_id}|graph_exec#{name}"
    return f"{user_id}|graph#{name}|executions" if kind == GRAPH else None


def owner_of(channel: Channel) -> str:
    """No id holds a line break, so a group cannot pass for a user."""
    return f"\n{channel[1]}" if channel[0] == GROUP else channel[1]
