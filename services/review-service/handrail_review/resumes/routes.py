"""The routes of a worker that takes resume messages over HTTP."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from starlette.requests import Request

from handrail.models.base import check_queue_name
from handrail.models.resumes import MAX_TAKEN, HeldReceipts, Receipts, TakenResumes
from handrail_review.resumes.commands import Resumes
from handrail_service.identity.callers import Caller, Kind
from handrail_service.web.queries import WaitQuery
from handrail_service.web.routes import invalid, route

_QUEUE = "/api/resumes/{queue}"


class TakeQuery(WaitQuery):
    limit: Annotated[int, Field(ge=1, le=MAX_TAKEN)] = 10


@dataclass(frozen=True)
class ResumeRoutes:
    resumes: Resumes

    @route("POST", _QUEUE + "/take", allow=Kind.PROGRAM)
    async def take_resumes(
        self, caller: Caller, request: Request, queue: str, query: TakeQuery
    ) -> TakenResumes:
        """Take the oldest messages, waiting up to `wait` seconds for any.

        Each comes back after 60 s, unless it is renewed or done.
        """
        taken = await self.resumes.take(
            caller, _checked(queue), query.limit, query.wait, request.is_disconnected
        )
        return TakenResumes(items=taken)

    @route("POST", _QUEUE + "/renew", allow=Kind.PROGRAM)
    async def renew_resumes(self, caller: Caller, queue: str, body: Receipts) -> HeldReceipts:
        """Keep messages for 60 s from now."""
        held = await self.resumes.renew(caller, _checked(queue), body.receipts)
        return HeldReceipts(receipts=held)

    @route("POST", _QUEUE + "/done", allow=Kind.PROGRAM)
    async def end_resumes(self, caller: Caller, queue: str, body: Receipts) -> HeldReceipts:
        """End messages that have been handled."""
        return HeldReceipts(receipts=await self.resumes.end(caller, _checked(queue), body.receipts))


def _checked(queue: str) -> str:
    try:
        return check_queue_name(queue)
    except ValueError as error:
        raise invalid(["path", "queue"], str(error)) from None
