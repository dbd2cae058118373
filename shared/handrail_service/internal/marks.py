"""How a tool runner has the marks of a call stored."""

import re
from typing import Literal, NamedTuple

from handrail.models.base import AgentName, Id, RequestModel

PATH = "/api/review/marks"
# A runner that has had a mark stored does not ask again for this long.
SECONDS_REMEMBERED = 60

NO_RUN = re.compile(r"mcp-[0-9a-f]{32}")


def has_no_run(graph_exec_id: str) -> bool:
    """Whether this id was made up for an MCP call that named no session."""
    return NO_RUN.fullmatch(graph_exec_id) is not None


class Mark(NamedTuple):
    name: Id
    scope: Literal["run", "agent"]


class MarksToSet(RequestModel):
    marks: list[Mark]
    """Those of the runner's own file too, which may be newer."""
    user_id: Id | None
    """Null if a program named no user."""
    agent: AgentName | None
    graph_exec_id: Id
    node_id: Id
    call_id: Id
    """The operation's id; for a call that is not stored, its `tool_call_id`."""
