"""Putting the pieces of a run's text together."""

from typing import Any, Self

from handrail.models.events import ENDS_TEXT
from handrail.models.socket import WSMethod, WSPush
from handrail.models.tools import CHAT


class TextSoFar(str):
    """A step's text, which also knows the step's `node_id` and `agent`."""

    node_id: str
    agent: str | None
    partial: bool
    """Whether its start is missing. The step's last event brings the whole text."""

    @classmethod
    def _of(cls, text: str, event: dict[str, Any], partial: bool) -> Self:
        made = cls(text)
        made.node_id, made.agent, made.partial = event["node_id"], _agent_in(event), partial
        return made


class RunText:
    def __init__(self) -> None:
        # By agent and step: the offset at which the text starts, and the text.
        self._steps: dict[tuple[str | None, str], tuple[int, str]] = {}

    def take(self, push: WSPush) -> TextSoFar | None:
        """The text of the push's step, if the push has changed it."""
        if push.method == WSMethod.GRAPH_EXECUTION_EVENT:
            return None
        event = push.data
        key = _agent_in(event), event["node_exec_id"]
        before = self._steps.get(key)
        if push.method == WSMethod.TEXT_DELTA:
            after = self._steps[key] = _joined(before, event["offset"], event["text"])
        elif event["status"] in ENDS_TEXT:
            self._steps.pop(key, None)
            match event["output_data"].get("text"):
                case [str(whole)]:
                    after = 0, whole
                case _:
                    return None
        else:
            return None
        return None if after == before else TextSoFar._of(after[1], event, after[0] > 0)


def _joined(before: tuple[int, str] | None, offset: int, piece: str) -> tuple[int, str]:
    if before and offset > 0:
        start, text = before
        if start <= offset <= start + len(text):
            return start, text + piece[start + len(text) - offset :]
    return offset, piece


def _agent_in(event: dict[str, Any]) -> str | None:
    named = event.get("agent")
    if named and isinstance(named, str):
        return named
    return None if event["graph_id"] == CHAT else event["graph_id"]
