"""The routes of erasures, and of the searches for a mention that lead to some."""

from dataclasses import dataclass

from handrail.models import Erasure, ErasurePage, ErasureRequest
from handrail.models.base import RequestModel
from handrail.models.erasures import Mention, MentionRequest
from handrail_review.erasure.commands.erasures import Erasures
from handrail_review.erasure.commands.mentions import Mentions
from handrail_service.identity.callers import Caller, Kind
from handrail_service.web.queries import Cursor, PageQuery
from handrail_service.web.routes import route


class MentionQuery(RequestModel):
    cursor: Cursor | None = None


@dataclass(frozen=True)
class ErasureRoutes:
    erasures: Erasures
    mentions: Mentions

    @route("POST", "/api/mentions", allow=Kind.ADMIN, status=202, errors=(409,))
    async def create_mention(self, caller: Caller, body: MentionRequest) -> Mention:
        """Begin to search for the runs in which some text is stored. It erases nothing."""
        return await self.mentions.begin(caller, body)

    @route("GET", "/api/mentions/{id}", allow=Kind.ADMIN, errors=(404,))
    async def get_mention(self, id: str, query: MentionQuery) -> Mention:
        """How far a search has come, and the runs that it has found."""
        return await self.mentions.get(id, query.cursor)

    @route("POST", "/api/erasures", allow=Kind.ADMIN, status=202, errors=(404, 409))
    async def create_erasure(self, caller: Caller, body: ErasureRequest) -> Erasure:
        """Begin to erase what is stored of a person, of some runs, or of one review, for good."""
        return await self.erasures.begin(caller, body)

    @route("GET", "/api/erasures", allow=Kind.OVERSEER)
    async def list_erasures(self, query: PageQuery) -> ErasurePage:
        """The erasures that admins have asked for, newest first."""
        page = await self.erasures.page(query.cursor, query.limit)
        return ErasurePage(items=page.items, next_cursor=page.next_cursor)

    @route("GET", "/api/erasures/{id}", allow=Kind.OVERSEER, errors=(404,))
    async def get_erasure(self, id: str) -> Erasure:
        """How far an erasure has come, and what it could not remove."""
        return await self.erasures.get(id)
