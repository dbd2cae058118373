"""Listing every budget in use, and those that one review counts in."""

from dataclasses import dataclass
from datetime import datetime

from handrail.errors import ApiError
from handrail.models.budgets import Budget, BudgetPage
from handrail_review.budgets import storage
from handrail_review.budgets.storage import Balance
from handrail_review.policies.policies import Policies
from handrail_review.policies.totals import Total, as_text, exact_sum
from handrail_review.reviews.commands.recheck import amounts_today
from handrail_review.reviews.storage.store import ReviewStore
from handrail_review.reviews.views import sees_evidence
from handrail_service.identity.callers import Caller
from handrail_service.storage.database import Pool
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
        found: list[tuple[Total, Balance]] = []
        for total in sorted(policies.totals, key=lambda each: each.name):
            if name not in (None, total.name) or total.name < last_total or len(found) > limit:
                continue
            after = last_key if total.name == last_total else ""
            since, most = total.span.start(now), limit + 1 - len(found)
            rows = await storage.in_use(self.pool, total, since, after, most)
            # A total with no `per` has one account, which is listed even before it is used.
            if not (rows or total.per or total.name == last_total):
                rows = [Balance()]
            found += [(total, row) for row in rows]
        items = [_budget(policies, total, row, now) for total, row in found[:limit]]
        page = BudgetPage(names=sorted(policies.spans), items=items, next_cursor=None)
        if not cursor:
            page.uncounted = await self._uncounted(policies, name, now)
        if len(found) > limit:
            total, row = found[limit - 1]
            page.next_cursor = f"{total.name}.{row.key}"
        return page

    async def _uncounted(
        self, policies: Policies, only: str | None, now: datetime
    ) -> dict[str, int]:
        counts = {
            total.name: await storage.uncounted_in(self.pool, total, total.span.start(now))
            for total in policies.totals
            if only in (None, total.name)
        }
        return {name: count for name, count in counts.items() if count}

    @again_on_conflict
    async def of_review(self, caller: Caller, review_id: str) -> BudgetPage:
        caller = await self.store.as_deputy(caller)
        (review,) = await self.store.load_for(caller, [review_id])
        policies, page = self.store.in_force.policies, BudgetPage(items=[], next_cursor=None)
        seen = await amounts_today(review, policies) if sees_evidence(review, caller) else ()
        amounts = {each.total: each for each in seen}
        for total in policies.totals:
            if (amount := amounts.get(total.name)) and amount.has_account:
                since = total.span.start(review.now)
                balance = await storage.read(self.store.database, amount.account, since)
                balance.per = balance.per or amount.per  # Its account may not be open yet.
                page.items.append(_budget(policies, total, balance, review.now))
                # Missing facts are looked up again before it can be approved.
                awaits_facts = review.lacks_facts and total.reads_facts
                if review.is_waiting and amount.makes_unknown and not awaits_facts:
                    page.makes_unknown.append(total.name)
        return page


def _budget(policies: Policies, total: Total, balance: Balance, now: datetime) -> Budget:
    limit, left = policies.limits.get(total.name), None
    if limit is not None and not balance.uncounted:
        left = exact_sum([limit, balance.spent.copy_negate(), balance.waiting.copy_negate()])
    return Budget(
        name=total.name,
        per=balance.per if total.per else [],
        per_names=total.per,
        unit=total.unit,
        limit=None if limit is None else as_text(limit),
        spent=as_text(balance.spent),
        reserved=as_text(balance.waiting),
        left=None if left is None else as_text(left),
        uncounted=balance.uncounted,
        unknown_until=balance.last_uncounted_at and total.span.end(balance.last_uncounted_at),
        resets_at=total.span.end(now) if total.period else None,
        period=total.period,
        tz=total.tz if total.period else None,
        window=total.window,
    )
