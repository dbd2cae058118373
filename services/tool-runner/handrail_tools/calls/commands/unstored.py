"""Running a call that leaves no record: a short one that only reads, or an anonymous one."""

import asyncio
import uuid
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from handrail import jsontext
from handrail.errors import Unavailable
from handrail.models import ChatSession, ToolCall
from handrail.tools import ToolContext, results
from handrail_tools.calls import answers
from handrail_tools.calls.acceptance import Accepted
from handrail_tools.calls.access import Principal
from handrail_tools.calls.answers import Answer
from handrail_tools.calls.commands.refuse import Refusals
from handrail_tools.metrics import Metrics
from handrail_tools.running.commands.prepare import Preparer
from handrail_tools.toolbox.dispatch import Attempt, ProgressListener
from handrail_tools.toolbox.in_flight import InFlight
from handrail_tools.toolbox.slots import Slots, Want


@dataclass(slots=True)
class _Read:
    """A read-only call that is under way."""

    accepted: Accepted
    answer: asyncio.Future[Answer | None]
    """None if it ended with none."""

    def is_repeated_by(self, other: Accepted) -> bool:
        ours = self.accepted
        # A key's record changes with each use, so its id stands for it.
        is_same_key = (ours.who.key and ours.who.key.id) == (other.who.key and other.who.key.id)
        is_same_caller = is_same_key and ours.who.groups == other.who.groups
        return is_same_caller and jsontext.same(ours.given, other.given)


@dataclass
class UnstoredCalls:
    slots: Slots
    in_flight: InFlight
    refusals: Refusals
    preparer: Preparer
    metrics: Metrics
    _reads: dict[tuple[str | None, ...], _Read] = field(default_factory=dict, init=False)

    async def call(self, accepted: Accepted, on_progress: ProgressListener | None) -> Answer:
        """The retry of a read whose connection was cut waits for the first one, if that is here."""
        call, who = accepted.call, accepted.who
        if who.is_anonymous or not accepted.offer.tool.read_only:
            return await self._run(accepted, on_progress)
        key = who.user_id, who.agent, call.session_id, call.tool_call_id, call.name
        while (earlier := self._reads.get(key)) and earlier.is_repeated_by(accepted):
            if answer := await asyncio.shield(earlier.answer):
                return answer
        read = self._reads[key] = _Read(accepted, asyncio.get_running_loop().create_future())
        answer = None
        try:
            return (answer := await self._run(accepted, on_progress))
        finally:
            read.answer.set_result(answer)
            if self._reads.get(key) is read:
                del self._reads[key]

    async def _run(self, accepted: Accepted, on_progress: ProgressListener | None) -> Answer:
        call, who, tool = accepted.call, accepted.who, accepted.offer.tool
        if not accepted.offer.available:
            message = f"{tool.name} is unavailable for now and did not run; try again later"
            return await self.refusals.refuse(call, who, results.error("unavailable", message))
        slot = await self.slots.wait_for(
            Want(tool, who.user_id if who.signed_in else None, who.agent)
        )
        with ExitStack() as unless_it_runs:
            unless_it_runs.callback(slot.release)
            attempt = Attempt(tool, accepted.arguments, slot, on_progress)
            try:
                ready = await self.preparer.prepare(
                    attempt, _context_of(call, who), is_anonymous=who.is_anonymous
                )
            except Unavailable as cause:
                ready = results.unavailable(tool.name, cause)
            if isinstance(ready, dict):
                return await self.refusals.refuse(call, who, ready)
            # A stop may have come while it waited.
            if stopped := await self.refusals.by_stop(call, who):
                return await self.refusals.refuse(call, who, stopped)
            unless_it_runs.pop_all()
        attempt, context = ready
        ending = await self.in_flight.run(attempt, context)
        self.metrics.count(tool.name, ending.status)
        await self.preparer.tokens.note_refusal(ending.output, tool, context)
        answer = answers.unstored(call, ending.output, ending.success)
        return replace(answer, collected=context._collected[0]) if context._collected else answer


def _context_of(call: ToolCall, who: Principal) -> ToolContext:
    # Callers without a token cannot be told apart, so their ids prove nothing.
    caller_key = who.user_id or uuid.uuid4().hex
    return ToolContext(
        who.user_id,
        ChatSession(session_id=call.session_id, user_id=who.user_id),
        call.tool_call_id,
        jsontext.digest([caller_key, call.session_id, call.tool_call_id]),
        who.groups,
        agent=who.agent,
        _only_own=who.key is not None,
        _key=who.key,
    )
