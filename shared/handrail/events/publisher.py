"""Publishing events, and learning whether they arrived."""

from collections import deque
from collections.abc import Mapping
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from handrail import environment, errors
from handrail.errors import HandrailError, InvalidData
from handrail.events.sender import MAX_PENDING_BYTES, Round, Sender, link_for
from handrail.models.events import MAX_EVENT_BYTES, Event, encode_event

_EVENT: TypeAdapter[Event] = TypeAdapter(Event)


class Publisher:
    """One program's or run's events. It hears only of their failures, if it shares its sender."""

    def __init__(self, sender: Sender, max_event_bytes: int = MAX_EVENT_BYTES) -> None:
        self._sender = sender
        self._max_event_bytes = max_event_bytes
        self._latest: Round | None = None
        self._unwatched: deque[tuple[Round, bytes]] = deque()
        self._unreported: BaseException | None = None
        self._is_closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def publish(self, event: Event | Mapping[str, Any]) -> None:
        """Return once the broker has confirmed the event, or raise `Unavailable`."""
        joined, line = await self._add(event)
        await joined.over.wait()
        if failure := joined.failure_of(line):
            raise failure

    async def enqueue(self, event: Event | Mapping[str, Any]) -> None:
        """Return once the event is queued here. `flush` or `close` raises if it was not sent."""
        self._unwatched.append(await self._add(event))
        self._note_failures()

    async def flush(self) -> None:
        """Wait until every event so far is confirmed."""
        await self._settled()
        failure, self._unreported = self._unreported, None
        if failure:
            raise failure

    async def close(self) -> None:
        """Flush, then disconnect."""
        self._is_closed = True
        try:
            await self.flush()
        finally:
            await self.leave()

    async def leave(self) -> None:
        """Disconnect, without waiting for what is unsent."""
        await self._sender.close()

    async def _settled(self) -> None:
        """Wait until every event so far is confirmed, or has failed."""
        if self._latest:
            await self._latest.over.wait()
        self._note_failures()

    def _note_failures(self) -> None:
        while self._unwatched and self._unwatched[0][0].over.is_set():
            finished, line = self._unwatched.popleft()
            if failure := finished.failure_of(line):
                self._note(line, failure)

    def _note(self, line: bytes, failure: BaseException) -> None:
        self._unreported = failure

    async def _add(self, event: Event | Mapping[str, Any]) -> tuple[Round, bytes]:
        try:
            checked = _EVENT.validate_python(event)
        except ValidationError as error:
            raise InvalidData(f"Invalid event: {errors.explain(error)}") from None
        line = encode_event(checked, self._max_event_bytes)
        if self._is_closed:
            raise HandrailError("The publisher is closed")
        self._latest = await self._sender.add(checked.user_id or "", line)
        return self._latest, line


class EventPublisher(Publisher):
    """Publishes each user's events in order, at least once. Use it with `async with`.

    With no `amqp_url` or `HANDRAIL_AMQP_URL`, they go through the review service.
    While the broker is away, events are tried again for `retry_for` seconds. Once
    `max_pending_bytes` are waiting, callers wait too.
    """

    def __init__(
        self,
        amqp_url: str | None = None,
        *,
        retry_for: float = 60.0,
        max_pending_bytes: int = MAX_PENDING_BYTES,
        max_event_bytes: int = MAX_EVENT_BYTES,
    ) -> None:
        link = link_for({"HANDRAIL_AMQP_URL": amqp_url} if amqp_url else environment.read())
        super().__init__(Sender(link, retry_for, max_pending_bytes), max_event_bytes)
