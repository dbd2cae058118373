"""The review service, with the questions that only a tool runner asks of it."""

from collections.abc import Sequence

from handrail.errors import ApiError, Unavailable
from handrail.models import Key
from handrail.rest import path_segment
from handrail.review import ReviewClient
from handrail_service.identity.agents import matches
from handrail_service.identity.callers import Refusal, Unauthenticated
from handrail_service.internal import call_records, marks, restrictions, waiting
from handrail_service.internal.marks import MarksToSet
from handrail_service.internal.restrictions import Restrictions

SECONDS_TO_RECOGNISE = 5.0
SECONDS_TO_MARK = 5.0


def as_outage(refusal: ApiError) -> Unavailable:
    """For a refusal that is no fault of a call's, as when our key or address is wrong."""
    return Unavailable("The review service", f"{refusal.status} {refusal}")


class ReviewLink(ReviewClient):
    _nodes: Sequence[str] | None = None
    _is_in_touch = False

    async def restrictions(self, unless: str | None) -> Restrictions | None:
        """None while they are still of the version `unless`."""
        try:
            answer = await self._request("GET", restrictions.PATH, None, {"unless": unless})
        except BaseException:
            self._is_in_touch = False
            raise
        self._is_in_touch = True
        if not answer:
            return None
        heard = Restrictions.model_validate(answer)
        self._nodes = heard.nodes
        return heard

    def is_known_to_lack_policy_for(self, node_id: str) -> bool:
        """By its latest word on restrictions, if it still answers."""
        return self._is_in_touch and self._nodes is not None and not matches(node_id, self._nodes)

    async def still_waiting(self, ids: list[str]) -> set[str]:
        try:
            return set(await self._request("POST", waiting.PATH, {"ids": ids}))
        except ApiError as refusal:
            raise as_outage(refusal) from None

    async def tell_of_tool(self, operation_id: str, changed: bool) -> None:
        path = f"/api/review/items/{path_segment(operation_id)}/tool"
        await self._request("POST", path, {"changed": changed})

    async def set_marks(self, call: MarksToSet) -> None:
        """Returns once they are stored."""
        try:
            await self._request("POST", marks.PATH, call, None, SECONDS_TO_MARK)
        except ApiError as refusal:
            raise as_outage(refusal) from None

    async def record_calls(self, records: list[bytes]) -> None:
        """Each is a `CallRecord`, as JSON."""
        body = b'{"records":[%s]}' % b",".join(records)
        await self._exchange("POST", call_records.PATH, body)

    async def recognise_key(self, secret: str) -> Key:
        headers = {"Authorization": f"Bearer {secret}"}
        asking = self._exchange("GET", "/api/keys/self", b"", headers, SECONDS_TO_RECOGNISE)
        try:
            return Key.model_validate(await asking)
        except ApiError as refusal:
            if refusal.code == Refusal.INVALID_TOKEN.value:
                raise Unauthenticated(Refusal.INVALID_TOKEN, str(refusal)) from None
            raise as_outage(refusal) from None
