"""Counting the calls that await review or are queued, and limiting how many there may be."""

from handrail.errors import ApiError
from handrail.models import OperationStatus as Status
from handrail_service.storage.database import Database
from handrail_tools.metrics import Census, Metrics
from handrail_tools.running.storage import queue
from handrail_tools.settings import ToolsSettings


class Backlog:
    def __init__(self, database: Database, metrics: Metrics, settings: ToolsSettings) -> None:
        self._database = database
        self._metrics = metrics
        self._settings = settings
        self._waiting = 0
        """On all replicas, as of the last census."""

    async def take_census(self) -> Census:
        census = await queue.census(self._database)
        self._metrics.show(census)
        waiting = (Status.AWAITING_REVIEW, Status.QUEUED)
        self._waiting = sum(count for status, _, count in census if status in waiting)
        return census

    async def lack_of_room(self, user_id: str) -> ApiError | None:
        later = {"Retry-After": "5"}
        if self._waiting >= self._settings.max_waiting_calls:
            detail = "Too many calls are waiting; this one was not taken"
            return ApiError(503, "busy", detail, later)
        limit = self._settings.max_waiting_calls_per_user
        if await queue.count_waiting(self._database, user_id) >= limit:
            detail = f"{limit} of this user's calls already await review or are queued"
            return ApiError(429, "too_many_waiting", detail, later)
        return None
