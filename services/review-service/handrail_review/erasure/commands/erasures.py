"""Asking for an erasure, and reading how it stands. `erase.py` does the work."""

import uuid
from dataclasses import dataclass

from handrail import models
from handrail.errors import ApiError
from handrail.models import ErasureRequest
from handrail_review.audit import records
from handrail_review.audit import storage as audit
from handrail_review.erasure.erasure import Erasure, KeptAmounts, Progress, show
from handrail_review.erasure.storage import amounts as erased_amounts
from handrail_review.erasure.storage import erasures
from handrail_review.person import decider
from handrail_review.policies.policies import InForce
from handrail_review.runs.storage import pruning
from handrail_service.identity.callers import Caller
from handrail_service.process.background import Alarm
from handrail_service.storage.database import Database
from handrail_service.storage.pages import Page
from handrail_service.storage.writer import Writer


@dataclass(frozen=True)
class Erasures:
    database: Database
    writer: Writer
    in_force: InForce
    eraser: Alarm

    async def begin(self, caller: Caller, request: ErasureRequest) -> models.Erasure:
        admin = decider(caller, "Erasing").user_id
        async with self.writer.transaction() as (transaction, writes):
            # So a run is either recorded before `created_at`, or by a recorder that knows of this.
            await pruning.lock_history(transaction)
            erasure = Erasure(
                id=uuid.uuid4().hex,
                created_by=admin,
                created_at=await transaction.now(),
                progress=Progress(),
                **request.model_dump(),
            )
            await erasures.add(transaction, erasure)
            asked = records.erasure(erasure.actor, erasure.created_at, erasure.for_the_record)
            writes += audit.append([asked])
        self.eraser.ring()
        return await self._shown(erasure)

    async def get(self, erasure_id: str) -> models.Erasure:
        if erasure := await erasures.read(self.database, erasure_id):
            return await self._shown(erasure)
        raise ApiError(404, "not_found", f"Erasure not found: {erasure_id}")

    async def page(self, cursor: str | None, limit: int) -> Page[models.Erasure]:
        page = await erasures.page(self.database.unhurried, cursor, limit)
        return Page([await self._shown(erasure) for erasure in page.items], page.next_cursor)

    async def _shown(self, erasure: Erasure) -> models.Erasure:
        if erasure.finished_at is None:
            return show(erasure, KeptAmounts())
        windows = self.in_force.policies.windows
        return show(erasure, await erased_amounts.kept(self.database.unhurried, erasure, windows))
