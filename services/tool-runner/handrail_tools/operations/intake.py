"""Storing a call under its key, and seeing it as far as its caller waits."""

import time
import uuid

from handrail.errors import ApiError
from handrail.models import OperationStatus as Status
from handrail_tools import answers
from handrail_tools.answers import Answer
from handrail_tools.checks import Accepted
from handrail_tools.gate.gate import Gate
from handrail_tools.gate.request import review_terms
from handrail_tools.operations.operations import Operations
from handrail_tools.operations.record import Record
from handrail_tools.operations.store import Store
from handrail_tools.operations.sweeper import Sweeper
from handrail_tools.running.attempt import ProgressListener, time_limit
from handrail_tools.running.runner import Job, Runner
from handrail_tools.running.slots import Slots
from handrail_tools.settings import ToolsSettings


def new_record(accepted: Accepted, fingerprint: str, join_key: str | None) -> Record:
    call, offer = accepted.call, accepted.offer
    assert accepted.who.user_id, "anonymous calls are not stored"
    return Record(
        id=uuid.uuid4().hex,
        user_id=accepted.who.user_id,
        session_id=call.session_id,
        tool_call_id=call.tool_call_id,
        tool_name=call.name,
        fingerprint=fingerprint,
        join_key=join_key,
        groups=sorted(accepted.who.groups),
        arguments=accepted.arguments.data if offer.reviewed else accepted.given,
        reviewed=offer.reviewed,
        review_terms=review_terms(offer, call.context) if offer.reviewed else None,
        read_only=bool(offer.tool.read_only),
        idempotent=bool(offer.tool.idempotent),
        status=Status.AWAITING_REVIEW if offer.reviewed else Status.QUEUED,
    )


class Intake:
    def __init__(
        self,
        store: Store,
        slots: Slots,
        runner: Runner,
        gate: Gate,
        operations: Operations,
        sweeper: Sweeper,
        settings: ToolsSettings,
    ) -> None:
        self._store = store
        self._slots = slots
        self._runner = runner
        self._gate = gate
        self._operations = operations
        self._sweeper = sweeper
        self._settings = settings

    async def take(
        self, accepted: Accepted, record: Record, joins: bool, on_progress: ProgressListener | None
    ) -> Answer:
        offer, tool = accepted.offer, accepted.offer.tool
        is_short = not tool.is_long_running
        if is_short and offer.available and not offer.reviewed and (slot := self._slots.take(tool)):
            return await self._run_here(Job(tool, accepted.arguments, slot, on_progress), record)
        stored = await self._add_waiting(record, joins)
        if stored.id != record.id:
            return answers.repeated(stored, record.fingerprint, joined=joins)
        if record.reviewed:
            record = await self._gate.open(record)
        if is_short and record.status is not Status.AWAITING_REVIEW:
            seconds = self._settings.tool_turn_timeout
            record = await self._operations.wait_for_end(record, seconds)
            if record.status is Status.RUNNING:
                seconds = time_limit(tool, self._settings) + 1
                record = await self._operations.wait_for_end(record, seconds)
        return answers.first(record)

    async def earlier(self, user_id: str, session_id: str, tool_call_id: str) -> Record | None:
        return await self._store.find(user_id, session_id, tool_call_id)

    async def _run_here(self, job: Job, record: Record) -> Answer:
        """Two statements in all: the row is born claimed, and next holds the result."""
        running, claimed_at, stored = record.start(), time.monotonic(), None
        try:
            stored = await self._store.add(running)
        finally:
            if stored is not running:
                job.slot.release()
        if stored is not running:
            return answers.repeated(stored, record.fingerprint)
        return answers.first(await self._runner.run_stored(job, running, claimed_at))

    async def _add_waiting(self, record: Record, joins: bool) -> Record:
        refusal = await self._lack_of_room(record.user_id)
        if refusal is None:
            return await (self._store.add_or_join if joins else self._store.add)(record)
        # A repeat takes no room.
        earlier = await self.earlier(record.user_id, record.session_id, record.tool_call_id)
        if earlier or (joins and (earlier := await self._store.identical_to(record))):
            return earlier
        raise refusal

    async def _lack_of_room(self, user_id: str) -> ApiError | None:
        later = {"Retry-After": "5"}
        if self._sweeper.waiting_calls >= self._settings.max_waiting_calls:
            return ApiError(
                503, "busy", "Too many calls are waiting; this one was not taken", later
            )
        limit = self._settings.max_waiting_calls_per_user
        if await self._store.count_waiting(user_id) >= limit:
            detail = f"{limit} of this user's calls already await review or a turn to run"
            return ApiError(429, "too_many_waiting", detail, later)
        return None
