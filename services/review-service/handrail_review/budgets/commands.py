"""Listing every budget in use, and those that one review counts in."""

from dataclasses import dataclass
from datetime import datetime

from handrail.errors import ApiError
from handrail.models.budgets import Budget, BudgetPage
from handrail_review.budgets import storage
from handrail_review.policies.policies import Policies
from handrail_review.policies.totals import Total, as_text, exact_sum, known, uncounted_in
from handrail_review.reviews.storage.store import ReviewStore
from handrail_review.reviews.views import sees_evidence
from handrail_service.identity.callers import Caller
from handrail_service.storage.database import Pool, Row
from handrail_service.storage.writer import again_on_conflict


@dataclass(frozen=True)
class Budgets:
    store: ReviewStore
    pool: Pool

    async def page(self, name: str | None, cursor: str | None, limit: int) -> BudgetPage:
        """By the name of their total. A cursor is that name and the last key, around a dot."""
        policies = self.store.in_force.policies
        if name is not None and name not in policies.spans:
            raise ApiError(404, "not_found", f"The file in force has no total named {name}")
        last_total, _, last_key = (cursor or "").partition(".")
        now = await self.pool.now()
        found: list[tuple[Total, Row]] = []
        for total in sorted(policies.totals, key=lambda each: each.name):
            if name not in (None, total.name) or total.name < last_total or len(found) > limit:
                continue
            after = last_key if total.name == last_total else ""
            since, most = total.span.start(now), limit + 1 - len(found)
            rows = await storage.in_use(self.pool, total, since, after, most)
            # A total with no `per` has one account, which is listed even before it is used.
            if not (rows or total.per or total.name == last_total):
                rows = [storage.UNUSED]
            found += [(total, row) for row in rows]
        items = [_budget(policies, total, row, now) for total, row in found[:limit]]
        page = BudgetPage(names=sorted(policies.spans), items=items, next_cursor=None)
        if not cursor:
            page.uncounted = await self._uncounted(policies, name, now)
        if len(found) > limit:
            total, row = found[limit - 1]
            page.next_cursor = f"{total.name}.{row['key']}"
        return page

    async def _uncounted(
        self, policies: Policies, only: str | None, now: datetime
    ) -> dict[str, int]:
        rows = {
            name: await storage.read(self.pool, uncounted_in(name).account, span.start(now))
            for name, span in policies.spans.items()
            if only in (None, name)
        }
        return {name: int(row["spent"]) for name, row in rows.items() if row["spent"]}

    @again_on_conflict
    async def of_review(self, caller: Caller, review_id: str) -> BudgetPage:
        caller = await self.store.as_deputy(caller)
        (review,) = await self.store.load_for(caller, [review_id])
        policies, database = self.store.in_force.policies, self.store.database
        accounts = {each.total: each.account for each in known(review.amounts)}
        items = []
        for total in policies.totals if sees_evidence(review, caller) else ():
            if account := accounts.get(total.name):
                row = await storage.read(database, account, total.span.start(review.now))
                items.append(_budget(policies, total, row, review.now))
        return BudgetPage(items=items, next_cursor=None)


def _budget(policies: Policies, total: Total, account: Row, now: datetime) -> Budget:
    limit, spent, reserved = policies.limits.get(total.name), account["spent"], account["waiting"]
    used = exact_sum([spent, reserved])
    return Budget(
        name=total.name,
        per=account["per"] if total.per else [],
        per_names=total.per,
        unit=total.unit,
        limit=None if limit is None else as_text(limit),
        spent=as_text(spent),
        reserved=as_text(reserved),
        left=None if limit is None else as_text(exact_sum([limit, used.copy_negate()])),
        resets_at=total.span.end(now) if total.period else None,
        period=total.period,
        tz=total.tz if total.period else None,
        window=total.window,
    )
