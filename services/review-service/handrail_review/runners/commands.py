"""Telling tool runners what restricts their calls, and recording those calls."""

from dataclasses import dataclass

from handrail import jsontext
from handrail_review import schema
from handrail_review.agents.storage import stops
from handrail_review.audit import storage as audit
from handrail_review.policies.policies import InForce
from handrail_review.reviews.storage import reviews
from handrail_review.runners import storage
from handrail_review.runners.call_records import record_of, record_of_connection
from handrail_review.settings import ReviewSettings
from handrail_service.internal.call_records import CallRecord, ConnectionRecord
from handrail_service.internal.restrictions import Restrictions
from handrail_service.process.fairness import off_the_loop
from handrail_service.storage.database import Database
from handrail_service.storage.writer import Writer, again_on_conflict


@dataclass(frozen=True)
class Runners:
    database: Database
    writer: Writer
    in_force: InForce
    settings: ReviewSettings

    async def restrictions(self, unless: str | None) -> Restrictions | None:
        """None if they are still those of the version `unless`."""
        if unless is None:  # A tool runner has started, so erasures must wait for one from now on.
            await storage.note_contact(self.database)
        policies, who_decides = self.in_force.policies, self.settings.who_decides
        now, ids = await stops.ids_in_force(self.database)
        confirmed_at = (await schema.continuity.last_restore(self.database)).confirmed_at
        scopes = [mark.scope for mark in policies.marks]
        the_rest = [policies.outlines_digest, scopes, who_decides, str(confirmed_at)]
        if jsontext.digest([ids, the_rest]) == unless:
            return None
        current = await stops.in_force(self.database)
        return Restrictions(
            version=jsontext.digest([[stop.id for stop in current], the_rest]),
            restore_confirmed_at=confirmed_at,
            as_of=now,
            stops=current,
            nodes=sorted({glob for policy in policies.all for glob in policy.nodes}),
            outlines=policies.outlines,
            marks=list(policies.marks),
            who_decides=who_decides,
        )

    async def still_waiting(self, review_ids: list[str]) -> list[str]:
        return await reviews.waiting_among(self.database, review_ids)

    @again_on_conflict
    async def record_calls(self, told: list[CallRecord | ConnectionRecord]) -> None:
        """Raises `InvalidData`. A record that is in the log already is passed over."""
        calls = [each for each in told if isinstance(each, CallRecord)]
        connections = [each for each in told if isinstance(each, ConnectionRecord)]
        size = sum(len(call.arguments or "") + len(call.message or "") for call in calls)
        new = await off_the_loop(size, lambda: [record_of(call) for call in calls])
        async with self.writer.transaction() as (transaction, writes):
            # A review is erased before its call is, so the runner may not know of that yet.
            settled = [call.operation_id for call in calls if call.settled_by]
            erased = await reviews.erased_among(transaction, settled) if settled else ()
            writes += audit.append(
                record_of(call, erased=True) if call.operation_id in erased else record
                for call, record in zip(calls, new, strict=True)
            )
            writes += audit.append(map(record_of_connection, connections))
