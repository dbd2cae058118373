"""Recording a change of the file, applying it, and handing out past requests for a draft."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from handrail.models import AuditEvent
from handrail_review.audit import storage as audit
from handrail_review.audit.records import record, user
from handrail_review.person import decider
from handrail_review.policies.policies import InForce, Policies
from handrail_review.policy_changes.applying import (
    EFFECTS,
    Applied,
    AppliedPage,
    apply_file,
    is_outdated,
)
from handrail_review.policy_changes.past import PastPage
from handrail_review.policy_changes.records import change, rules_of
from handrail_review.policy_changes.storage import in_force as latest_rules
from handrail_review.policy_changes.storage import judged
from handrail_review.reviews import counting
from handrail_review.reviews.storage import reviews
from handrail_review.reviews.storage.store import ReviewStore
from handrail_service.identity.callers import Caller
from handrail_service.storage.database import Database, Row
from handrail_service.storage.writer import Writer, again_on_conflict

AT_ONCE = 50
PAGE_SIZE = 1000


@dataclass(frozen=True)
class PolicyChanges:
    database: Database
    writer: Writer
    store: ReviewStore
    in_force: InForce

    async def record(self, policies: Policies, since: datetime) -> None:
        """Put a change of the file in the audit log. A first start is no change."""
        rules = rules_of(policies)
        async with self.writer.transaction() as (transaction, writes):
            if previous := await latest_rules.replace(transaction, rules):
                writes += audit.append([change(previous, rules, since)])

    async def count_outdated(self) -> int:
        return sum(place["count"] for place in await self._outdated_places(self.in_force.policies))

    async def apply(
        self, caller: Caller, dry_run: bool, cursor: str | None, limit: int
    ) -> AppliedPage:
        """Bring the reviews that wait under an older policy under today's file."""
        actor, policies = user(decider(caller, "Applying policies").user_id), self.in_force.policies
        places = await self._outdated_places(policies)
        page = await judged.waiting_in(self.database.unhurried, places, cursor, limit)
        applied: list[Applied] = []
        for start in range(0, len(page.items), AT_ONCE):
            # Each is a change of its own, so a vote that comes first holds up no other.
            batch = page.items[start : start + AT_ONCE]
            each = (self._apply_to(review_id, policies, actor, dry_run) for review_id in batch)
            applied += filter(None, await asyncio.gather(*each))
        if not dry_run:
            counts = Counter(each.effect for each in applied)
            details = {str(effect): counts[effect] for effect in EFFECTS}
            now = await self.database.now()
            done = record(AuditEvent.POLICIES_APPLIED, actor=actor, at=now, details=details)
            await self.writer.commit(audit.append([done]))
        outdated = sum(place["count"] for place in places)
        return AppliedPage(outdated=outdated, items=applied, next_cursor=page.next_cursor)

    async def past_requests(self, since: datetime, cursor: str | None) -> PastPage:
        """The caller judges them, so replaying a draft costs the service nothing."""
        pool = self.database.unhurried
        count, erased = (None, None) if cursor else await judged.count_open_since(pool, since)
        page = await judged.open_since(pool, since, cursor, PAGE_SIZE)
        return PastPage(count=count, erased=erased, items=page.items, next_cursor=page.next_cursor)

    async def _outdated_places(self, policies: Policies) -> list[Row]:
        places = await judged.waiting_elsewhere(self.database.unhurried, policies.rankings)
        return [place for place in places if policies.outdate(place["ranking"], place["node_id"])]

    @again_on_conflict
    async def _apply_to(
        self, review_id: str, policies: Policies, actor: str, dry_run: bool
    ) -> Applied | None:
        (review,) = await reviews.read(self.database, [review_id])
        review.catch_up()
        applied = None
        if is_outdated(review, policies):
            known = [name for name, value in (review.totals or {}).items() if value is not None]
            lacking = policies.without_totals(known)
            read = await self.store.tally(
                lacking, review.subject(), review.now, counting.releases(review)
            )
            applied = apply_file(review, policies, read.values, actor)
        if not dry_run:
            await self.store.save(review)
        return applied
