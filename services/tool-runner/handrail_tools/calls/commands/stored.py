"""Storing a call, and seeing it as far as its caller waits."""

import asyncio
import time
from contextlib import ExitStack
from dataclasses import dataclass

from msgspec.structs import replace

from handrail.errors import Unavailable
from handrail.models import OperationStatus as Status
from handrail.tools import results
from handrail.tools.results import Output
from handrail_tools.calls import answers
from handrail_tools.calls.acceptance import Accepted
from handrail_tools.calls.access import Principal
from handrail_tools.calls.answers import Answer
from handrail_tools.calls.commands.intake import InDoubt, Intake, in_doubt
from handrail_tools.calls.commands.read import Watcher
from handrail_tools.calls.commands.refuse import Refusals
from handrail_tools.calls.opening import Join, open_operation
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.operations.views import tool_context
from handrail_tools.reviews.commands.facts import FactLookups
from handrail_tools.reviews.commands.gate import Gate
from handrail_tools.reviews.commands.marks import MarkNotStored
from handrail_tools.running.commands.prepare import Preparer
from handrail_tools.running.commands.run import Runner
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.dispatch import Attempt, ProgressListener, time_limit
from handrail_tools.toolbox.in_flight import InFlight
from handrail_tools.toolbox.slots import Slots, Want

# Beyond a tool's own time, a caller waits this long for its call and result to be stored.
SECONDS_TO_STORE = 30.0


@dataclass
class StoredCalls:
    store: OperationStore
    intake: Intake
    watcher: Watcher
    refusals: Refusals
    facts: FactLookups
    gate: Gate
    slots: Slots
    in_flight: InFlight
    preparer: Preparer
    runner: Runner
    settings: ToolsSettings

    async def call(
        self,
        accepted: Accepted,
        join: Join | None,
        on_progress: ProgressListener | None,
        retry_is_new: bool,
    ) -> Answer:
        """Store a call, and answer it.

        `retry_is_new` means that the caller's retry would have a new id. It is then told to retry
        only if this call is sure never to run.
        """
        tool = accepted.offer.tool
        new = open_operation(accepted, join)
        if new.reviewed and tool._has_facts:
            informed = await self._with_facts(accepted, new, join)
            if isinstance(informed, Answer):
                return informed
            new = informed
        task = self.in_flight.detach(self._take(accepted, new, join, on_progress, retry_is_new))
        seconds = time_limit(tool, self.settings) + self.settings.tool_turn_timeout
        await asyncio.wait([task], timeout=seconds + SECONDS_TO_STORE)
        try:
            if not task.done() or task.cancelled():
                raise InDoubt("PostgreSQL", "a call's result has not been stored yet")
            return task.result()
        except InDoubt:
            if not retry_is_new:
                raise
            return answers.in_doubt(accepted.call, new.id)

    async def refuse_unless_retry(self, accepted: Accepted, join: Join, refusal: Output) -> Answer:
        """A retry must not be told that its call did not run, when it did or yet may."""
        call, who = accepted.call, accepted.who
        new = open_operation(accepted, join)
        same = await self.intake.earlier_call(new, join)
        if same and (same.attempts or not refusal.get("stopped")):
            return answers.repeated(self.settings, same, who, new.fingerprint, joined=True)
        if earlier := await self.intake.just_ran(self.store.database, new, join):
            message = f"{refusal['message'].rstrip('.')}. But an equal call has just run"
            refusal = refusal | {"message": message, "repeat_of": earlier.id}
        return await self.refusals.refuse(call, who, refusal)

    async def resume_at_end(self, answer: Answer, who: Principal, queue: str) -> Answer:
        """Have an unfinished call's end announced on `queue`; or answer with that end."""
        operation = answer.operation
        if operation is None or operation.status.is_final:
            return answer
        if await self.store.set_resume_queue(operation.operation_id, queue):
            return answer
        # It has ended meanwhile, and no message will come.
        ended = await self.store.read(operation.operation_id)
        assert ended, "operations are never deleted"
        return answers.repeated(self.settings, ended, who, ended.fingerprint, answer.joined)

    async def _with_facts(
        self, accepted: Accepted, new: Operation, join: Join | None
    ) -> Operation | Answer:
        """The operation to store; or the answer to a repeat, or to a call that its facts refuse."""
        if not (earlier := await self.intake.earlier_call(new, join)):
            found = await self.facts.look_up(accepted.offer.tool, accepted.arguments, new)
            if not found.refusal:
                return replace(new, has_facts=True, facts=found.facts)
            # A repeat of it may have been stored meanwhile, and even be why the facts now refuse.
            if not (earlier := await self.intake.earlier_call(new, join)):
                return await self.refusals.refuse(accepted.call, accepted.who, found.refusal)
        return answers.repeated(self.settings, earlier, accepted.who, new.fingerprint, bool(join))

    async def _take(
        self,
        accepted: Accepted,
        new: Operation,
        join: Join | None,
        on_progress: ProgressListener | None,
        retry_is_new: bool,
    ) -> Answer:
        offer, tool, settings = accepted.offer, accepted.offer.tool, self.settings
        is_short = not tool.is_long_running
        runs_at_once = is_short and offer.available and not offer.reviewed
        if runs_at_once and (slot := self.slots.take(Want(tool, new.user_id, new.agent))):
            attempt = Attempt(tool, accepted.arguments, slot, on_progress)
            if answer := await self._run_here(accepted, attempt, new, retry_is_new):
                return answer
        operation = await self.intake.add_waiting(new, join)
        if operation.id != new.id:
            return answers.repeated(settings, operation, accepted.who, new.fingerprint, bool(join))
        if operation.reviewed:
            operation = await self.gate.open_review(operation, accepted.given)
        if is_short and operation.status is not Status.AWAITING_REVIEW:
            with in_doubt():
                operation = await self.watcher.wait_for_end(operation, settings.tool_turn_timeout)
                if operation.status is Status.RUNNING:
                    seconds = time_limit(tool, settings) + 1
                    operation = await self.watcher.wait_for_end(operation, seconds)
        return answers.first(settings, operation)

    async def _run_here(
        self, accepted: Accepted, attempt: Attempt, new: Operation, retry_is_new: bool
    ) -> Answer | None:
        """It takes two commits: one stores it as already claimed, and one stores its result.

        None if it must be queued after all, as its tool cannot begin now.
        """
        call, who = accepted.call, accepted.who
        with ExitStack() as unless_it_runs:
            unless_it_runs.callback(attempt.slot.release)
            try:
                ready = await self.preparer.prepare(attempt, tool_context(new), new)
            except MarkNotStored as cause:
                ready = results.unavailable(call.name, cause)
            except Unavailable:
                return None
            if isinstance(ready, dict):
                return await self.refusals.refuse(call, who, ready)
            # Check the stops again now. That may wait for the review service, so it comes before
            # the claim.
            if stopped := await self.refusals.by_stop(call, who):
                return await self.refusals.refuse(call, who, stopped)
            running, claimed_at = new.start(), time.monotonic()
            with self.runner.claiming(running, may_run_later=not retry_is_new):
                stored = await self.store.add(running)
            if stored is not running:
                return answers.repeated(self.settings, stored, who, new.fingerprint)
            unless_it_runs.pop_all()
        return answers.first(self.settings, await self.runner.run(ready, running, claimed_at))
