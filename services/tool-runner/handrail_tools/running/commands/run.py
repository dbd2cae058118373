"""Taking a stored call from its claim to its result."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import structlog

from handrail import tracing
from handrail.backoff import retrying
from handrail.errors import Unavailable
from handrail.models import OperationStatus as Status
from handrail.models import Progress
from handrail_service.storage.writer import again_on_conflict
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.restrictions.commands import KnownStops
from handrail_tools.reviews.commands.tokens import CallTokens
from handrail_tools.running.commands.leases import Leases
from handrail_tools.running.commands.prepare import Ready
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.ending import SHUTDOWN
from handrail_tools.toolbox.in_flight import InFlight

SECONDS_BEFORE_ANOTHER_TRY = 1.0

log = structlog.get_logger()


@dataclass
class Runner:
    store: OperationStore
    stops: KnownStops
    leases: Leases
    tokens: CallTokens
    in_flight: InFlight
    settings: ToolsSettings
    wake_taker: Callable[[], None]
    _unsent_since: dict[str, float] = field(default_factory=dict, init=False)
    """By id: when this replica first failed to get a call to its tool."""

    @contextmanager
    def claiming(self, claimed: Operation, may_run_later: bool = True) -> Iterator[None]:
        """Around the commit of a claim. If its answer is lost it is undone, not left unknown."""
        try:
            with self.leases.holding(claimed.claim):
                yield
        except Unavailable:
            failure = None if may_run_later else "its caller was told to try again"
            self.in_flight.detach(self._take_back_unanswered(claimed, failure))
            raise

    async def run(self, ready: Ready, operation: Operation, claimed_at: float) -> Operation:
        """Run an operation whose claim was sent at `claimed_at`. Returns it as it then stands."""
        with self.leases.holding(operation.claim):
            await self.stops.current()  # After a freeze, this waits for news of any stop.
            still_stands = await self.leases.still_stands(operation.claim, claimed_at)
            if still_stands and not self.stops.latest.halt(operation):
                return await self._dispatch(ready, operation)
            ready[0].slot.release()
            return await self._take_back(operation)

    async def _dispatch(self, ready: Ready, operation: Operation) -> Operation:
        attempt, context = ready

        def on_progress(progress: Progress) -> None:
            self.leases.note_progress(operation.claim)
            if attempt.on_progress:
                attempt.on_progress(progress)

        with tracing.span(f"run {operation.tool_name}", operation.trace):
            watched = attempt._replace(on_progress=on_progress)
            dispatch = self.in_flight.dispatch(watched, context)
            with self.leases.watching(operation.claim, dispatch):
                ending = await asyncio.shield(dispatch.ended)
                if not ending.was_sent:
                    return await self._requeue_unsent(operation, ending.output["message"])
                self._unsent_since.pop(operation.id, None)
                await self.tokens.note_refusal(ending.output, attempt.tool, context)
                if ending.by_shutdown:
                    ended = operation.requeue(SHUTDOWN)
                elif ending.crash:
                    ended = operation.recover(ending.crash, self.settings.max_tool_attempts)
                else:
                    limit = self.settings.max_tool_output_bytes
                    ended = operation.finish(ending, dispatch.progress, limit)
                return await self._store_ending(ended)

    async def _store_ending(self, ended: Operation) -> Operation:
        """This may be the only knowledge of what happened, so it outwaits any outage."""
        latest = await retrying(lambda: self.store.save_or_reread(ended), math.inf)
        if late := ended.in_place_of(latest):
            return await self._store_ending(late)
        if latest.status is not ended.status:
            log.warning("result_not_stored", operation_id=ended.id, status=ended.status)
        return latest

    def note_unsent(self, operation_id: str, cause: str) -> str | None:
        """Note that a call could not be sent.

        After `tool_away_timeout`, return the reason to give up.
        """
        patience = self.settings.tool_away_timeout
        if operation_id not in self._unsent_since:
            log.warning("call_not_sent", operation_id=operation_id, cause=cause)
        since = self._unsent_since.pop(operation_id, time.monotonic())
        if time.monotonic() - since > patience:
            return f"it could not be started for {patience:g} s"
        self._unsent_since[operation_id] = since
        # A call that is cancelled, or that another replica runs, leaves its entry behind.
        if len(self._unsent_since) > self.settings.max_waiting_calls:
            del self._unsent_since[next(iter(self._unsent_since))]
        return None

    async def _requeue_unsent(self, claimed: Operation, cause: str) -> Operation:
        """It rests in the queue, where a crash of ours cannot make it unknown."""
        rest = SECONDS_BEFORE_ANOTHER_TRY
        latest = await self._take_back(claimed, self.note_unsent(claimed.id, cause), rest)
        asyncio.get_running_loop().call_later(rest, self.wake_taker)
        return latest

    async def _take_back_unanswered(self, claimed: Operation, failure: str | None) -> None:
        """Twice, since PostgreSQL may still be saving the claim when we first look."""
        with self.leases.holding(claimed.claim):
            await self._take_back(claimed, failure)
            await asyncio.sleep(SECONDS_BEFORE_ANOTHER_TRY)
            await self._take_back(claimed, failure)

    async def _take_back(
        self, claimed: Operation, failure: str | None = None, rest: float | None = None
    ) -> Operation:
        """Undo a claim that reached no tool. Only we know that, so this outwaits any outage."""

        @again_on_conflict
        async def undo() -> Operation:
            stored = await self.store.read(claimed.id)
            ours = stored and stored.under(claimed, self.settings.tool_away_timeout)
            if not (ours and (undone := ours.never_sent(failure))):
                return stored or claimed
            if ours.status is Status.RUNNING:
                undone = self.stops.latest.halt(ours) or undone
            await self.store.save(undone, due_in=rest)
            return undone

        return await retrying(undo, math.inf)
