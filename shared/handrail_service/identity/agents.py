"""Which agent is asking, and whether its key lets it."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from handrail.errors import ApiError, outside_scope
from handrail.models import Key
from handrail.models.tools import CHAT

# The resume queue of every tool call's review.
TOOL_RUNNER_QUEUE = "tool-runner"


def agent_of_graph(graph_id: str) -> str | None:
    """The agent of a request or an event that names none."""
    return None if graph_id == CHAT else graph_id


def agent_for(key: Key | None, named: str | None) -> str | None:
    """The agent of a program's request: its key's, or else the one that it names."""
    if key and named not in (None, key.agent):
        raise ApiError(403, "forbidden", f"This key is for the agent {key.agent}, not {named}")
    return key.agent if key else named


def own_user(key: Key | None) -> str | None:
    """Whom a personal key acts for, where its request does not say."""
    return key.created_by if key and key.personal else None


def matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def covers(key: Key, node_id: str, connection: str | None) -> bool:
    return matches(node_id, key.nodes) and connection in (None, *key.connections)


def reaches(
    key: Key, agent: str | None, user_id: str, node_id: str, connection: str | None
) -> bool:
    """Whether a stored review or operation is this key's to see."""
    return agent == key.agent and matches(user_id, key.users) and covers(key, node_id, connection)


def check_scope(
    key: Key,
    user_id: str | None,
    node_id: str | None = None,
    groups: Iterable[str] = (),
    queue: str | None = None,
) -> None:
    """Raise a 403 that names the first thing outside the key's scope."""
    if not matches(user_id or "", key.users):
        raise outside_scope("users", user_id or "a call with no user_id")
    if node_id is not None and not matches(node_id, key.nodes):
        raise outside_scope("nodes", node_id)
    for group in groups:
        if group not in key.groups:
            raise outside_scope("groups", group)
    if queue is not None and queue not in key.queues:
        raise outside_scope("queues", queue)
