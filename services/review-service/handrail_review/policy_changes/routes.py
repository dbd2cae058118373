"""The routes for changing the file of policies."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AwareDatetime, BaseModel, Field, StrictBool, StrictInt

from handrail.models.base import RequestModel
from handrail_review.policy_changes.applying import AppliedPage
from handrail_review.policy_changes.commands import PolicyChanges
from handrail_review.policy_changes.past import PastPage
from handrail_service.identity.callers import Caller, Kind
from handrail_service.web.queries import Cursor
from handrail_service.web.routes import route

_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC) for year in (1900, 9000))


class ApplyRequest(RequestModel):
    dry_run: StrictBool = False
    cursor: Cursor | None = None
    limit: Annotated[StrictInt, Field(ge=1, le=1000)] = 1000


class NoQuery(RequestModel):
    """`?dry_run=true` must be refused, and not passed over."""


class ReplayQuery(BaseModel):
    since: AwareDatetime
    cursor: Cursor | None = None


@dataclass(frozen=True)
class PolicyRoutes:
    changes: PolicyChanges

    @route("POST", "/api/policies/apply", allow=Kind.ADMIN)
    async def apply_policies(
        self, caller: Caller, query: NoQuery, body: ApplyRequest | None
    ) -> AppliedPage:
        """Judge again the reviews that wait under an older policy. It approves nothing.

        While there is a `next_cursor`, send it as `cursor` to go on.
        """
        return await self.changes.apply(caller, **dict(body or ApplyRequest()))

    @route("GET", "/api/policies/replay", allow=Kind.OVERSEER)
    async def list_past_requests(self, query: ReplayQuery) -> PastPage:
        """For `handrail policy replay`: the reviews that had not ended by `since`, oldest first."""
        since = min(max(query.since, _EARLIEST), _LATEST)
        return await self.changes.past_requests(since, query.cursor)
