"""Searching and erasing a batch of calls, for the review service, which keeps track of both."""

from handrail.models.erasures import RunName
from handrail_service.internal.call_erasures import (
    WITHDRAWN,
    CallsToErase,
    CallsToSearch,
    ErasedCalls,
    SearchedCalls,
    Sighting,
)
from handrail_service.mentions.phrase import Phrase
from handrail_service.mentions.scan import Bookmark
from handrail_service.storage.database import Pool, Row
from handrail_service.storage.writer import again_on_conflict
from handrail_tools.erasure import storage
from handrail_tools.operations.storage.store import OperationStore

CANCELLED_AT_ONCE = 50
ERASED_AT_ONCE = 250


async def search(pool: Pool, calls: CallsToSearch) -> SearchedCalls:
    bookmark = Bookmark([*calls.bookmark[0]], calls.bookmark[1]) if calls.bookmark else None
    scanned = await storage.CALLS.scan(pool, Phrase(calls.text), bookmark)
    return SearchedCalls(
        sightings=[_sighting(row, places) for row, places in scanned.hits],
        searched=scanned.read,
        stored=await storage.CALLS.estimate(pool),
        bookmark=scanned.bookmark,
    )


def _sighting(row: Row, places: list[str]) -> Sighting:
    run = RunName(user_id=row["user_id"], graph_exec_id=row["session_id"])
    return Sighting(run=run, agent=row["agent"], node_exec_id=row["id"], places=places)


@again_on_conflict
async def erase(store: OperationStore, calls: CallsToErase) -> ErasedCalls:
    while not calls.is_by_age and await _cancel_some(store, calls) == CANCELLED_AT_ONCE:
        pass
    async with store.database.unhurried.transaction(jit="off") as transaction:
        await transaction.lock(f"erase {calls.batch}")
        # A repeated request must get the same answer. A sweep by age finds it by its batch, and any
        # other erasure starts from the same `after`.
        if calls.is_by_age and (already := await storage.erased_in(transaction, calls.batch)):
            return _answer(already, len(already))
        if calls.spares_unsettled and (
            unsettled := (await storage.survey(transaction, calls.runs)).unsettled
        ):
            return ErasedCalls(unsettled=unsettled)
        if not calls.is_by_age and (count := await storage.count_unfinished(transaction, calls)):
            running = "a call that is running" if count == 1 else f"{count} calls that are running"
            return ErasedCalls(waiting_for=running)
        if not (found := await storage.lock_next(transaction, calls, ERASED_AT_ONCE)):
            return ErasedCalls()
        # Its runner may have queued an unknown call again since they were counted.
        if not all(row["finished_at"] for row in found):
            return ErasedCalls(waiting_for="a call that is running")
        ids = [row["id"] for row in found]
        # Dropping these would leave a review without its outcome, or a browser without the end.
        unsent = await storage.unsent(transaction, ids)
        if unsent["reports"]:
            return ErasedCalls(waiting_for="the tool runner to report how its calls ended")
        if unsent["events"]:
            return ErasedCalls(waiting_for="the tool runner to send its events to RabbitMQ")
        await storage.erase(transaction, ids, calls.batch)
        answer = _answer(found, len(await storage.erased_in(transaction, calls.batch)))
        if calls.operation_id:
            answer.run = await storage.run_of(transaction, calls.operation_id)
        return answer


async def _cancel_some(store: OperationStore, calls: CallsToErase) -> int:
    async with store.locking() as (transaction, changed):
        waiting = await storage.lock_waiting(transaction, calls, CANCELLED_AT_ONCE)
        changed += (operation.cancel(WITHDRAWN) for operation in waiting)
    return len(changed)


def _answer(erased: list[Row], count: int) -> ErasedCalls:
    last = max(row["position"] for row in erased)
    return ErasedCalls(ids=[row["id"] for row in erased], newly_erased=count, after=last)
