"""Sending events at once when idle, and gathering them while a confirm is outstanding."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from functools import partial

from handrail import broker, environment, jsontext
from handrail.backoff import retrying
from handrail.errors import ApiError, ConfigurationError, HandrailError
from handrail.events.over_http import HttpPublisher
from handrail.models.events import truncate_event

MAX_PENDING_BYTES = 8 * 1024**2
# These refuse the caller, so the whole batch fails. Any other refusal may be about one event.
_REFUSES_THE_CALLER = frozenset({401, 404})

Link = broker.Publisher | HttpPublisher


def link_for(settings: environment.Values) -> Link:
    if urls := settings.get("HANDRAIL_AMQP_URL"):
        return broker.Publisher(environment.split_list(urls))
    if "HANDRAIL_REVIEW_URL" in settings:
        return HttpPublisher(settings=settings)
    raise ConfigurationError(
        "HANDRAIL_REVIEW_URL is not set, and HANDRAIL_AMQP_URL is not set either. Set one, or "
        "run `handrail dev` in this folder first."
    )


@dataclass
class Round:
    """The events that gathered while the round before them was being confirmed."""

    lanes: dict[str, list[bytes]] = field(default_factory=dict)
    """Each is sent in order, beside the others."""
    size: int = 0
    over: asyncio.Event = field(default_factory=asyncio.Event)
    failure: BaseException | None = None
    refusals: dict[bytes, ApiError] = field(default_factory=dict)

    def end(self, failure: BaseException | None) -> None:
        if not self.over.is_set():
            self.failure, self.lanes = failure, {}
            self.over.set()

    def failure_of(self, line: bytes) -> BaseException | None:
        return self.refusals.get(line) or self.failure


class Sender:
    def __init__(self, link: Link, retry_for: float, max_pending_bytes: int) -> None:
        self.rest_seconds = 0.0
        """How long it lets events gather after a confirm."""
        self._link = link
        self._retry_for = retry_for
        self._max_pending_bytes = max_pending_bytes
        self._sending, self._gathering = Round(), Round()
        self._task: asyncio.Task[None] | None = None
        self._one_at_a_time = asyncio.Lock()
        self._is_closed = False

    async def add(self, user_id: str, line: bytes) -> Round:
        """Queue an encoded event, once there is room."""
        # A message of the broker's holds one user's events, and a request anyone's.
        lane = "" if isinstance(self._link, HttpPublisher) else user_id
        # The lock is fair, so callers that wait for room keep their order.
        async with self._one_at_a_time:
            if self._gathering.size >= self._max_pending_bytes:
                await self._gathering.over.wait()
            if self._is_closed:
                raise HandrailError("The publisher is closed")
            joined = self._gathering
            joined.lanes.setdefault(lane, []).append(line)
            joined.size += len(line)
            if self._task is None or self._task.done():
                self._task = asyncio.create_task(self._send_rounds())
                self._task.add_done_callback(self._give_up_if_cancelled)
            return joined

    async def close(self) -> None:
        """What is unsent fails."""
        self._is_closed = True
        if self._task and self._task.cancel():
            await asyncio.gather(self._task, return_exceptions=True)
        await self._link.close()

    async def _send_rounds(self) -> None:
        while self._gathering.size:
            sending = self._sending = self._gathering
            self._gathering = Round()
            results = await asyncio.gather(
                *(self._send(sending, lane) for lane in sending.lanes), return_exceptions=True
            )
            sending.end(next(filter(None, results), None))
            if self.rest_seconds and self._gathering.size < broker.MAX_BATCH_BYTES:
                await asyncio.sleep(self.rest_seconds)

    def _give_up_if_cancelled(self, task: asyncio.Task[None]) -> None:
        if task.cancelled():
            for unsent in (self._sending, self._gathering):
                unsent.end(HandrailError("The publisher closed before the confirm"))
            self._gathering = Round()

    async def _send(self, sending: Round, lane: str) -> None:
        for batch in broker.batches(sending.lanes[lane], len):
            async for line, refusal in self._send_batch(lane, batch):
                sending.refusals[line] = refusal

    async def _send_batch(
        self, lane: str, batch: list[bytes]
    ) -> AsyncIterator[tuple[bytes, ApiError]]:
        """Yield what is refused. A refused batch is sent in halves, so that the rest arrives."""
        refusal = await self._refusal_of(lane, batch)
        if refusal and len(batch) > 1:
            for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
                async for refused in self._send_batch(lane, half):
                    yield refused
            return
        if refusal and refusal.status == 413:
            # A proxy may have a lower limit than ours, and the change of status must still arrive.
            cut = truncate_event(jsontext.loads_trusted(batch[0]), broker.MAX_BATCH_BYTES)
            refusal = await self._refusal_of(lane, [jsontext.dumps(cut)])
        if refusal:
            yield batch[0], refusal

    async def _refusal_of(self, lane: str, batch: list[bytes]) -> ApiError | None:
        try:
            await retrying(partial(self._link.publish_events, lane, batch), self._retry_for)
        except ApiError as refusal:
            if refusal.status in _REFUSES_THE_CALLER:
                raise
            return refusal
        return None
