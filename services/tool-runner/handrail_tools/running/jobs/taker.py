"""Taking up queued calls, beside any number of other replicas."""

import asyncio
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from handrail.errors import Unavailable
from handrail.models import OperationStatus as Status
from handrail_service.continuity.guard import Continuity
from handrail_service.storage.wakeups import Wakeups
from handrail_service.storage.writer import Conflict
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.storage.store import QUEUE_GREW, OperationStore
from handrail_tools.operations.versions import TOOL_CHANGED, identity_of
from handrail_tools.operations.views import tool_context
from handrail_tools.restrictions.commands import KnownStops
from handrail_tools.reviews.commands.gate import Gate
from handrail_tools.reviews.commands.marks import MarkNotStored
from handrail_tools.reviews.commands.readiness import ready_to_run
from handrail_tools.running.commands.prepare import Preparer, Ready
from handrail_tools.running.commands.run import SECONDS_BEFORE_ANOTHER_TRY, Runner
from handrail_tools.running.storage import queue
from handrail_tools.toolbox.dispatch import Attempt
from handrail_tools.toolbox.identity import CHANGED, ToolChanged
from handrail_tools.toolbox.in_flight import InFlight
from handrail_tools.toolbox.registry import Offer, Registry
from handrail_tools.toolbox.slots import Slot, Slots, Want

BATCH = 16
# A new call wakes the taker. Polling finds those whose reservations have run out.
POLL_SECONDS = 2.0


@dataclass
class Taker:
    """Each call is got ready in a task of its own, so a tool that is slow holds up no other."""

    store: OperationStore
    wakeups: Wakeups
    continuity: Continuity
    stops: KnownStops
    registry: Registry
    slots: Slots
    in_flight: InFlight
    gate: Gate
    preparer: Preparer
    runner: Runner
    _preparing: set[str] = field(default_factory=set, init=False)
    """The ids of calls that have a slot here, and are still queued."""
    _resting: set[str] = field(default_factory=set, init=False)
    """Callers to pass over for now: one of their calls could not be got ready, nor would more."""

    async def run(self) -> None:
        with self.wakeups.watch(QUEUE_GREW) as alarm:
            while True:
                passed_over: set[str] = set()
                while self._may_begin and await self._take_some(passed_over) == BATCH:
                    pass
                await alarm.wait(POLL_SECONDS)

    @property
    def _may_begin(self) -> bool:
        return not (self.wakeups.is_draining or self.continuity.is_held)

    async def _take_some(self, passed_over: set[str]) -> int:
        """`passed_over` gains each call that cannot run here now, so those behind are reached."""
        database = self.store.database
        offers = {
            offer.tool.name: offer
            for offer in self.registry.offers()
            if offer.available and self.slots.has_room(offer.tool)
        }
        queued = await queue.next_queued(
            database, list(offers), BATCH, passed_over | self._resting, but=self._preparing
        )
        slots: dict[str, Slot] = {}
        try:
            for operation in queued:
                tool = offers[operation.tool_name].tool
                if not operation.tool_identity.runs_on(identity_of(tool)):
                    passed_over.add(queue.cohort_of(operation))
                elif slot := self.slots.take(Want(tool, operation.user_id, operation.agent)):
                    slots[operation.id] = slot
                else:
                    passed_over.add(queue.caller_of(operation))
            ours = await queue.reserve(database, list(slots), POLL_SECONDS) if slots else ()
            for operation in queued:
                if operation.id in ours:
                    self._preparing.add(operation.id)
                    offer, slot = offers[operation.tool_name], slots.pop(operation.id)
                    self.in_flight.detach(self._take(operation, offer, slot))
                elif operation.id in slots:
                    passed_over.add(queue.caller_of(operation))
        finally:
            for slot in slots.values():
                slot.release()
        return len(queued)

    async def _take(self, queued: Operation, offer: Offer, slot: Slot) -> None:
        # A conflict means that it was cancelled, or that another replica was ready first.
        with ExitStack() as unless_it_runs, suppress(Conflict):
            unless_it_runs.callback(slot.release)
            try:
                ready = await self._get_ready(queued, offer, slot)
                # Asked again, since getting ready may have revealed that the database was restored.
                if ready is None or not self._may_begin:
                    return
                if isinstance(ready, Operation):
                    await self.store.save(ready)
                    if ready.status is Status.AWAITING_REVIEW:
                        self.in_flight.detach(self.gate.ask_with_facts(ready))
                    return
                running, claimed_at = queued.start(), time.monotonic()
                with self.runner.claiming(running):
                    await self.store.save(running)
            finally:
                self._preparing.remove(queued.id)
            unless_it_runs.pop_all()
            await self.runner.run(ready, running, claimed_at)

    async def _get_ready(
        self, queued: Operation, offer: Offer, slot: Slot
    ) -> Ready | Operation | None:
        """What to dispatch; or its next version, if it may not run; or None, to try later."""
        if halted := (await self.stops.current()).halt(queued):
            return halted
        try:
            arguments = await ready_to_run(queued, offer)
            if isinstance(arguments, Operation):
                return arguments
            attempt = Attempt(offer.tool, arguments, slot)
            ready = await self.preparer.prepare(attempt, tool_context(queued), queued)
        except ToolChanged:
            return queued.fail(TOOL_CHANGED, CHANGED)
        except Unavailable as cause:
            # An outage of our own review service ends no call, however long it lasts.
            is_ours = isinstance(cause, MarkNotStored)
            if not is_ours and (failure := self.runner.note_unsent(queued.id, str(cause))):
                return queued.fail("unavailable", failure)
            self._rest(queue.caller_of(queued))
            return None
        if isinstance(ready, dict):
            return queued.refuse(ready)
        # Check the stops again now. That may wait for the review service, so it comes before the
        # claim.
        return (await self.stops.current()).halt(queued) or ready

    def _rest(self, caller: str) -> None:
        def wake() -> None:
            self._resting.discard(caller)
            self.wakeups.wake(QUEUE_GREW)

        if caller not in self._resting:
            self._resting.add(caller)
            asyncio.get_running_loop().call_later(SECONDS_BEFORE_ANOTHER_TRY, wake)
