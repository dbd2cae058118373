"""Asking for an erasure, and reading how it stands. `erase.py` does the work."""

import uuid
from dataclasses import dataclass

from handrail import models
from handrail.errors import ApiError, InvalidData, Unavailable
from handrail.models import ErasureRequest
from handrail.models.erasures import RunName
from handrail_review.audit import records
from handrail_review.audit import storage as audit
from handrail_review.erasure.commands.mentions import existing
from handrail_review.erasure.erasure import Erasure, Progress
from handrail_review.erasure.mention import choose, id_of
from handrail_review.erasure.remaining import KeptAmounts, Left, show
from handrail_review.erasure.storage import amounts as erased_amounts
from handrail_review.erasure.storage import chosen_runs, erasures, mentions, reviews
from handrail_review.erasure.storage import runs as history
from handrail_review.person import decider
from handrail_review.policies.policies import InForce
from handrail_review.runners import storage as runners
from handrail_review.runs.storage import pruning
from handrail_review.tool_link import ToolLink
from handrail_service.identity.callers import Caller
from handrail_service.process.background import Alarm
from handrail_service.storage.database import Pool, Queries
from handrail_service.storage.pages import Page
from handrail_service.storage.writer import Writer
from handrail_service.web.routes import invalid


@dataclass(frozen=True)
class Erasures:
    pool: Pool
    writer: Writer
    tools: ToolLink
    in_force: InForce
    eraser: Alarm

    async def begin(self, caller: Caller, request: ErasureRequest) -> models.Erasure:
        admin = decider(caller, "Erasing").user_id
        runs = await _runs_in(self.pool, request)
        async with self.writer.transaction() as (transaction, writes):
            if not request.mention_id:
                # With the recorder locked out, each run is either recorded before `created_at`, or
                # by a recorder that knows of this erasure.
                await pruning.lock_history(transaction)
            erasure = Erasure(
                id=uuid.uuid4().hex,
                created_by=admin,
                created_at=await transaction.now(),
                progress=Progress(),
                **request.model_dump(exclude={"runs"}),
            )
            if erasure.is_by_runs:
                erasure.progress.run_count = await chosen_runs.add(transaction, erasure, runs)
            await erasures.add(transaction, erasure)
            asked = records.erasure(erasure.actor, erasure.created_at, erasure.for_the_record)
            writes += audit.append([asked])
        self.eraser.ring()
        return show(erasure, Left())

    async def get(self, erasure_id: str) -> models.Erasure:
        if erasure := await erasures.read(self.pool, erasure_id):
            return (await self._shown([erasure]))[0]
        raise ApiError(404, "not_found", f"Erasure not found: {erasure_id}")

    async def page(self, cursor: str | None, limit: int) -> Page[models.Erasure]:
        page = await erasures.page(self.pool, cursor, limit)
        return Page(await self._shown(page.items), page.next_cursor)

    async def _shown(self, some: list[Erasure]) -> list[models.Erasure]:
        runs = {each.progress.run for each in some if each.finished_at and each.progress.run}
        with_content = await self._with_content(runs)
        return [show(each, await self._left(each, with_content)) for each in some]

    async def _left(self, erasure: Erasure, with_content: set[RunName]) -> Left:
        amounts, in_slack = KeptAmounts(), 0
        if erasure.finished_at:
            in_slack = await reviews.count_still_in_slack(self.pool, erasure)
            amounts = await erased_amounts.kept(self.pool, erasure, self.in_force.policies.windows)
        spared, count = (
            await chosen_runs.spared(self.pool, erasure) if erasure.mention_id else ([], 0)
        )
        return Left(amounts, spared, count, erasure.progress.run in with_content, in_slack)

    async def _with_content(self, runs: set[RunName]) -> set[RunName]:
        here = {
            run
            for run in runs
            if await reviews.has_content(self.pool, run)
            or await history.has_content(self.pool, run)
        }
        if here == runs or not await runners.has_had_contact(self.pool):
            return here
        try:
            return here | set((await self.tools.survey(list(runs - here))).with_content)
        except Unavailable:
            return runs


async def _runs_in(queries: Queries, request: ErasureRequest) -> list[RunName] | None:
    """Those that it names, if it names any."""
    if request.user_id and request.graph_exec_id:
        return [RunName(user_id=request.user_id, graph_exec_id=request.graph_exec_id)]
    if not request.mention_id:
        return None
    if (await existing(queries, request.mention_id)).finished_at is None:
        raise ApiError(409, "not_done", "The search is still running; erase once it is done")
    if request.runs is None:
        return None
    found = await mentions.runs_among(queries, request.mention_id, [*map(id_of, request.runs)])
    try:
        return choose(request.runs, found)
    except InvalidData as error:
        raise invalid(["body", "runs"], str(error)) from None
