"""What a test says that reviewers will do."""

from collections import deque
from dataclasses import dataclass
from typing import Any, Literal


class ScriptError(AssertionError):
    """The agent did what the test has not scripted, or the script does what no reviewer could."""


@dataclass(frozen=True)
class Move:
    kind: Literal["approve", "reject", "answer", "wait"]
    data: Any = None
    """An edit, or an answer."""
    message: str | None = None
    revise: bool = False


class Moves:
    """For each name, moves are used in turn. The last stands until another is added."""

    def __init__(self) -> None:
        self._unused: dict[str, deque[Move]] = {}
        self._standing: dict[str, Move] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._unused

    def add(self, name: str, move: Move) -> None:
        self._unused.setdefault(name, deque()).append(move)

    def next_for(self, name: str) -> Move:
        if unused := self._unused[name]:
            self._standing[name] = unused.popleft()
        return self._standing[name]
