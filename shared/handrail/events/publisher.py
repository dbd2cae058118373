"""A publisher that sends at once when idle, and gathers while a confirm is outstanding."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from handrail import broker, environment, errors
from handrail.backoff import retrying
from handrail.errors import HandrailError, InvalidData
from handrail.models.events import MAX_EVENT_BYTES, Event, encode_event

_EVENT: TypeAdapter[Event] = TypeAdapter(Event)


@dataclass
class _Round:
    """The events that gathered while the round before them was being confirmed."""

    lines_by_user: dict[str, list[bytes]] = field(default_factory=dict)
    size: int = 0
    over: asyncio.Event = field(default_factory=asyncio.Event)
    failure: BaseException | None = None
    has_unwatched_events: bool = False


class EventPublisher:
    """Publishes each user's events in order, at least once. Use it with `async with`.

    While the broker is away, events are tried again for `retry_for` seconds. Once
    `max_pending_bytes` are waiting, callers wait too.
    """

    def __init__(
        self,
        amqp_url: str | None = None,
        *,
        retry_for: float = 60.0,
        max_pending_bytes: int = 8 * 1024**2,
        max_event_bytes: int = MAX_EVENT_BYTES,
    ) -> None:
        urls = environment.split_list(amqp_url or environment.require("HANDRAIL_AMQP_URL"))
        self._broker = broker.Publisher(urls)
        self._retry_for = retry_for
        self._max_pending_bytes = max_pending_bytes
        self._max_event_bytes = max_event_bytes
        self._gathering = _Round()
        self._latest: _Round | None = None
        self._sender: asyncio.Task[None] | None = None
        self._unreported: BaseException | None = None
        self._one_at_a_time = asyncio.Lock()
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def publish(self, event: Event | Mapping[str, Any]) -> None:
        """Return once the broker has confirmed the event, or raise `Unavailable`."""
        joined = await self._add(event)
        await joined.over.wait()
        if joined.failure:
            raise joined.failure

    async def enqueue(self, event: Event | Mapping[str, Any]) -> None:
        """Return once the event is queued here. `flush` or `close` raises if it was not sent."""
        joined = await self._add(event)
        joined.has_unwatched_events = True

    async def flush(self) -> None:
        """Wait until every event so far is confirmed."""
        if self._latest:
            await self._latest.over.wait()
        failure, self._unreported = self._unreported, None
        if failure:
            raise failure

    async def close(self) -> None:
        """Flush, then disconnect."""
        self._closed = True
        try:
            await self.flush()
        finally:
            if self._sender:
                self._sender.cancel()
                await asyncio.gather(self._sender, return_exceptions=True)
            await self._broker.close()

    async def _add(self, event: Event | Mapping[str, Any]) -> _Round:
        try:
            checked = _EVENT.validate_python(event)
        except ValidationError as error:
            raise InvalidData(f"Invalid event: {errors.explain(error)}") from None
        line = encode_event(checked, self._max_event_bytes)
        # The lock is fair, so callers that wait for room keep their order.
        async with self._one_at_a_time:
            if self._gathering.size >= self._max_pending_bytes:
                await self._gathering.over.wait()
            if self._closed:
                raise HandrailError("The publisher is closed")
            joined = self._latest = self._gathering
            joined.lines_by_user.setdefault(checked.user_id or "", []).append(line)
            joined.size += len(line)
            if self._sender is None or self._sender.done():
                self._sender = asyncio.create_task(self._send_rounds())
            return joined

    async def _send_rounds(self) -> None:
        while self._gathering.size:
            sending, self._gathering = self._gathering, _Round()
            try:
                results = await asyncio.gather(
                    *(self._send(user, lines) for user, lines in sending.lines_by_user.items()),
                    return_exceptions=True,
                )
            except asyncio.CancelledError:
                for unsent in (sending, self._gathering):
                    self._end(unsent, HandrailError("The publisher closed before the confirm"))
                raise
            self._end(sending, next(filter(None, results), None))

    def _end(self, finished: _Round, failure: BaseException | None) -> None:
        finished.failure = failure
        if failure and finished.has_unwatched_events:
            self._unreported = failure
        finished.over.set()

    async def _send(self, user_id: str, lines: list[bytes]) -> None:
        for batch in broker.batches(lines, len):
            await retrying(partial(self._broker.publish_events, user_id, batch), self._retry_for)
