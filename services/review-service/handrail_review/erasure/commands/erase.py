"""One batch of an erasure's stage. Each commits together with the progress that it makes."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog

from handrail.errors import Unavailable
from handrail.models.erasures import RunName
from handrail_review.erasure.commands.content import erase_content
from handrail_review.erasure.erasure import ERASED_AT_ONCE, THE_RECORDER, Erasure, the_runner
from handrail_review.erasure.storage import amounts as erased_amounts
from handrail_review.erasure.storage import chosen_runs, erasures
from handrail_review.erasure.storage import reviews as erasing
from handrail_review.erasure.storage import runs as history
from handrail_review.messages.commands.forgetting import forget
from handrail_review.policies.policies import InForce
from handrail_review.reviews.ballots import withdrawal
from handrail_review.reviews.storage import reviews
from handrail_review.reviews.storage.store import ReviewStore
from handrail_review.runners import storage as runners
from handrail_review.runs.storage import pruning
from handrail_review.settings import ReviewSettings
from handrail_review.tool_link import ToolLink
from handrail_service.internal.call_erasures import WITHDRAWN, CallsToErase, ErasedCalls, Survey
from handrail_service.storage.database import Pool, Queries, Row
from handrail_service.storage.writer import Conflict, Write, Writer
from handrail_service.stream import OpenLog
from handrail_service.stream.markers import Marker
from handrail_service.stream.notices import FRESH_SECONDS, Notice

WITHDRAWN_AT_ONCE = 50
WHILE_WAITING = timedelta(seconds=0.5)
# Long enough to try a second RabbitMQ node, and shorter than the lease.
TELLING_SECONDS = 8.0
BETWEEN_SWEEPS = timedelta(hours=1)

_SETTINGS = {"enable_seqscan": "off", "jit": "off", "idle_in_transaction_session_timeout": "5s"}

log = structlog.get_logger()


@dataclass
class Batch:
    """`run` raises `Conflict` if another replica has taken the erasure over."""

    pool: Pool
    writer: Writer
    store: ReviewStore
    tools: ToolLink
    in_force: InForce
    open_log: OpenLog
    settings: ReviewSettings
    erasure: Erasure

    def __post_init__(self) -> None:
        self._progress = self.erasure.progress
        self._retention = timedelta(seconds=self.settings.content_retention or 0)
        self._writes: list[Write] = []
        self._rest: timedelta | None = timedelta()

    async def run(self) -> None:
        self._progress.waiting_for = None
        await {
            "spare": self._spare_unsettled,
            "withdraw": self._withdraw_waiting,
            "halt": self._erase_calls,
            "reviews": self._erase_reviews,
            "history": self._erase_history,
            "calls": self._erase_calls,
            "recorder": self._wait_for_recorder,
            "notice": self._tell_gateways,
            "gateways": self._finish,
        }[self.erasure.stage]()

    async def _spare_unsettled(self) -> None:
        """Set aside runs with an open outcome before anything is erased. Later stages recheck."""
        survey, outage = Survey(), None
        try:
            survey = await self.tools.survey(await chosen_runs.in_hand(self.pool, self.erasure))
        except Unavailable as error:
            outage = await self._outage(error)
        async with self._committing() as transaction:
            if outage:
                self._wait_for(outage)
                return
            unsettled = await erasing.unsettled_runs(transaction, self.erasure)
            await chosen_runs.spare(transaction, self.erasure, unsettled + survey.unsettled)
            self._finish_stage()

    async def _withdraw_waiting(self) -> None:
        ids = await erasing.waiting(self.pool, self.erasure, WITHDRAWN_AT_ONCE)
        with suppress(Conflict):  # The next batch finds whichever of them still wait.
            await self._withdraw(ids)
        async with self._committing():
            if not ids:
                self._finish_stage()

    async def _erase_reviews(self) -> None:
        erasure = self.erasure
        found, ids = await self._next_reviews()
        # A request that was in flight when the erasure began may have opened a review since.
        await self._withdraw(await reviews.waiting_among(self.pool, ids))
        async with self._committing() as transaction:
            if erasure.spares_unsettled:
                await pruning.lock_history(transaction)
                if unsettled := await erasing.unsettled_runs(transaction, erasure, locking=ids):
                    await chosen_runs.spare(transaction, erasure, unsettled)
                    return
            await self._erase(transaction, ids)
            if len(found) < ERASED_AT_ONCE:
                await erased_amounts.forget_unused_holders(transaction)
                self._finish_stage()
            else:
                self._progress.after_review = found[-1]["position"]
                self._progress.after_ending = found[-1].get("reviewed_at")

    async def _next_reviews(self) -> tuple[list[Row], list[str]]:
        """Those that come next, and the ids of the ones among them to erase."""
        erasure = self.erasure
        if erasure.node_exec_id:
            return [], [erasure.node_exec_id]
        if erasure.is_by_age:
            before = await self._before()
            found = await erasing.next_old(self.pool, erasure, before, ERASED_AT_ONCE)
            quiet = (row for row in found if row["updated_at"] < before)
            due = [row for row in quiet if not erasing.ended_in(row).is_still_needed]
        else:
            due = found = await erasing.next_covered(self.pool, erasure, ERASED_AT_ONCE)
        return found, [row["node_exec_id"] for row in due]

    async def _erase_calls(self) -> None:
        erasure, progress = self.erasure, self._progress
        calls = await self._ask_runner()
        ids = await self._also_held_here(calls.ids)
        await self._withdraw(await reviews.waiting_among(self.pool, ids))
        async with self._committing() as transaction:
            await self._erase(transaction, ids)
            progress.run = progress.run or calls.run
            if calls.unsettled:
                await chosen_runs.spare(transaction, erasure, calls.unsettled)
            elif calls.ids:
                erasure.count(calls=calls.newly_erased)
                progress.after_call = calls.after
                progress.call_batches += 1
            elif calls.waiting_for and erasure.stage == "calls":
                self._wait_for(calls.waiting_for)
            else:
                self._finish_stage()

    async def _ask_runner(self) -> ErasedCalls:
        erasure, progress = self.erasure, self._progress
        if erasure.node_exec_id and await erasing.is_of_no_call(self.pool, erasure.node_exec_id):
            return ErasedCalls()
        runs = await self._runs()
        if erasure.is_by_runs and not runs:
            return ErasedCalls()
        calls = CallsToErase(
            batch=erasure.next_call_batch,
            user_id=erasure.person,
            runs=runs,
            spares_unsettled=erasure.spares_unsettled,
            operation_id=erasure.node_exec_id,
            before=await self._before(),
            after=progress.after_call,
        )
        progress.found_no_runner = False
        try:
            return await self.tools.erase(calls)
        except Unavailable as error:
            return ErasedCalls(waiting_for=await self._outage(error))

    async def _outage(self, error: Unavailable) -> str | None:
        """What to show as `waiting_for` while the runner is down.

        None if there seems to be no runner.
        """
        if not (self._progress.has_tool_reviews or await runners.has_had_contact(self.pool)):
            self._progress.found_no_runner = True
            return None
        if self.erasure.is_by_age:
            log.warning("old_calls_not_erased", cause=str(error))
        return the_runner(error)

    async def _runs(self) -> list[RunName]:
        erasure = self.erasure
        return await chosen_runs.in_hand(self.pool, erasure) if erasure.is_by_runs else []

    async def _also_held_here(self, call_ids: list[str]) -> list[str]:
        """The erased calls whose reviews, steps and records no other stage would erase."""
        reviewed = await erasing.of_calls(self.pool, call_ids)
        # A call that was made just before the erasure may have got its review just after.
        covered = {id for id, made_at in reviewed.items() if self.erasure.reaches(made_at)}
        return [id for id in call_ids if id not in covered]

    async def _erase_history(self) -> None:
        erasure = self.erasure
        async with self._committing() as transaction:
            await pruning.lock_history(transaction)
            await chosen_runs.note_erased(transaction, erasure)
            steps, more = await history.drop_some(transaction, erasure)
            erasure.count(steps=steps)
            if more:
                return
            if person := erasure.person:
                self._writes += await forget(transaction, person, erasure.created_by)
            self._finish_stage()

    async def _wait_for_recorder(self) -> None:
        """A recorder that is behind takes the person's new events for old ones, and drops them."""
        began_at, is_recording = self.erasure.created_at, self.settings.run_retention > 0
        async with self._committing() as transaction:
            if is_recording and not await history.has_passed(transaction, began_at):
                self._wait_for(THE_RECORDER)
                return
            await pruning.lock_history(transaction)
            await history.doubt_runs(transaction, self.erasure)
            self._finish_stage()

    async def _tell_gateways(self) -> None:
        """Last of all, so that the notice follows the events that the erasure itself caused."""
        notice = await self._notice()
        try:
            if notice:
                async with asyncio.timeout(TELLING_SECONDS), self.open_log() as stream:
                    await stream.write(Marker.carrying(notice))
        except (Unavailable, TimeoutError):
            self._wait_for("RabbitMQ, to tell the gateways")
        else:
            self._finish_stage()
            if self.erasure.stage == "gateways":
                self._rest = timedelta(seconds=FRESH_SECONDS)
        async with self._committing():
            pass

    async def _notice(self) -> Notice | None:
        erasure, asked_at = self.erasure, self.erasure.created_at.timestamp()
        if erasure.is_by_runs:
            runs = [(run.user_id, run.graph_exec_id) for run in await self._runs()]
            return Notice.of_runs(runs, asked_at) if runs else None
        run = erasure.node_exec_id and await erasing.run_of(self.pool, erasure.node_exec_id)
        return Notice.of(run.user_id if run else erasure.user_id, erasure.node_exec_id, asked_at)

    async def _finish(self) -> None:
        async with self._committing():
            self._finish_stage()

    async def _withdraw(self, ids: Sequence[str]) -> None:
        found = await self.store.load(ids) if ids else []
        for review in found:
            review.end(withdrawal("erasure", self.erasure.actor, WITHDRAWN))
        await self.store.save(*found)

    async def _erase(self, transaction: Queries, ids: list[str]) -> None:
        windows = self.in_force.policies.windows
        self._writes += await erase_content(transaction, self.erasure, ids, windows)

    async def _before(self) -> datetime:
        if self.erasure.is_by_age:
            return await self.pool.now() - self._retention
        return self.erasure.created_at

    def _wait_for(self, what: str) -> None:
        self._progress.waiting_for, self._rest = what, WHILE_WAITING

    def _finish_stage(self) -> None:
        if self.erasure.finish_stage():
            is_done = not self.erasure.is_by_age
            self._rest = (
                None if is_done else min(BETWEEN_SWEEPS, self._retention / 8 + WHILE_WAITING)
            )

    @asynccontextmanager
    async def _committing(self) -> AsyncIterator[Queries]:
        async with self.writer.transaction(_SETTINGS) as (transaction, writes):
            yield transaction
            writes += self._writes
            await erasures.save(transaction, self.erasure, self._rest)
