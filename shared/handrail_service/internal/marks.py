"""How a tool runner has a call's marks stored, before it dispatches the call."""

from pydantic import StrictBool

from handrail.models.base import AgentName, Id, RequestModel

PATH = "/api/review/marks"
# For this long after it sent them, a runner need not send the same marks of the same run again.
SECONDS_TO_REMEMBER = 60


class MarkedCall(RequestModel):
    """Its fields are as they would be in a request for its review."""

    user_id: Id
    agent: AgentName | None = None
    graph_id: Id
    graph_exec_id: Id
    sessionless: StrictBool = False
    node_id: Id
    node_exec_id: Id | None = None
    """The id of the call, or of its step."""
