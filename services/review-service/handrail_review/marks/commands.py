"""Setting the marks of a call, and reading those of a request."""

from collections.abc import Iterable
from dataclasses import dataclass

import structlog

from handrail import models
from handrail.errors import Unavailable
from handrail_review.marks import storage
from handrail_review.policies.policies import InForce, Policies
from handrail_service.internal.marks import Mark
from handrail_service.storage.database import Database
from handrail_service.storage.writer import Writer, again_on_conflict

log = structlog.get_logger()


@dataclass(frozen=True)
class Marks:
    database: Database
    writer: Writer
    in_force: InForce

    @again_on_conflict
    async def set(
        self,
        agent: str | None,
        user_id: str | None,
        run: str,
        node_id: str,
        call_id: str | None,
        also: Iterable[Mark] = (),
    ) -> list[str]:
        """Store those that the file gives the node, and any that the caller knows of."""
        marks = {*self.in_force.policies.marks_set_by(node_id), *also}
        await self.writer.commit(storage.to_set(marks, agent, user_id, run, node_id, call_id))
        return sorted({mark.name for mark in marks})

    async def borne_by(
        self, policies: Policies, agent: str | None, user_id: str, run: str
    ) -> tuple[models.Mark, ...]:
        """The marks on a request of this run. If they cannot be read, every mark counts as set."""
        if not (names := [mark.name for mark in policies.marks]):
            return ()
        try:
            return await storage.borne_by(self.database, names, agent, user_id, run)
        except Unavailable as outage:
            log.warning("marks_not_read", cause=str(outage))
            return tuple(models.Mark(name=name) for name in names)
