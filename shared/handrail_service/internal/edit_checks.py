"""How the review service asks a tool runner about a reviewer's edit."""

from typing import Any

from handrail.models.base import Id, RequestModel, WireModel

PATH = "/api/tools/check"
SECONDS_TO_CHECK = 15.0
# Shorter than the check, so that a look-up that hangs is not taken for a runner that is down.
SECONDS_FOR_FACTS = 10.0


class EditQuestion(RequestModel):
    operation_id: Id
    arguments: Any


class EditAnswer(WireModel):
    problem: str | None = None
    """Why the tool refuses the edit, naming the field."""
    payload: Any = None
    """The edit as the tool would complete it."""
    facts: dict[str, Any] | None = None
