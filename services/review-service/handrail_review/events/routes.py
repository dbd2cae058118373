"""The route by which a program publishes events over HTTP."""

from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO

from starlette.requests import Request

from handrail.broker import NDJSON
from handrail.models import Event, EventsAccepted
from handrail_review.events.commands import Events
from handrail_service.identity.callers import Caller, Kind
from handrail_service.web.bodies import read_body
from handrail_service.web.routes import invalid, route

_ONE_ON_EACH_LINE = (NDJSON, "application/ndjson", "application/jsonl")


@dataclass(frozen=True)
class EventRoutes:
    events: Events
    max_body_bytes: int

    @route("POST", "/api/events", allow=Kind.PROGRAM, status=202, errors=(413, 422), lines=Event)
    async def publish_events(self, caller: Caller, request: Request) -> EventsAccepted:
        """Publish one event or, as `application/x-ndjson`, one on each line.

        If any is refused, none is published. The answer comes once the broker has confirmed all.
        """
        body = await read_body(request, self.max_body_bytes, bytes)
        if not body.strip():
            raise invalid(["body"], "The body holds no event", "missing")
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        lines = _lines_in(body) if media_type in _ONE_ON_EACH_LINE else [(1, body)]
        return EventsAccepted(accepted=await self.events.publish(lines, len(body), caller.key))


def _lines_in(body: bytes) -> Iterator[tuple[int, bytes]]:
    return ((number, line) for number, line in enumerate(BytesIO(body), 1) if not line.isspace())
