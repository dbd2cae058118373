"""Publishing through the review service, for a program with no connection to the broker."""

from collections.abc import Sequence

from handrail.broker import NDJSON
from handrail.errors import ApiError, Unavailable
from handrail.rest import RestClient


class HttpPublisher(RestClient):
    _service = "The review service"
    _url_variable = "HANDRAIL_REVIEW_URL"

    async def publish_events(self, _routing_key: str, events: Sequence[bytes]) -> None:
        """Return once the broker has confirmed all. If one is refused, none is published."""
        try:
            await self._exchange(
                "POST", "/api/events", b"\n".join(events), {"Content-Type": NDJSON}
            )
        except ApiError as refusal:
            if refusal.status != 429:
                raise
            raise Unavailable(self._service, str(refusal)) from None
