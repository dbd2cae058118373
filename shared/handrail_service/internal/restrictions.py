"""What the review service tells each tool runner, twice a second."""

from datetime import datetime

from handrail.models import Stop
from handrail.models.base import WireModel
from handrail_service.configuration.tables.policies import MarkTable
from handrail_service.policy_checks.outlines import Outline

PATH = "/api/review/restrictions"


class Restrictions(WireModel):
    version: str
    """Equal only for equal lists."""
    as_of: datetime
    """By the review service's database."""
    stops: list[Stop]
    nodes: list[str]
    """The globs that policies name."""
    outlines: list[Outline] = []
    marks: list[MarkTable] = []
    restore_confirmed_at: datetime | None = None
    who_decides: dict[str, str] = {}
    """The review service's values of the settings that a runner must share."""
