"""A budget as a row of a table."""

from decimal import Decimal

from handrail.models.budgets import Budget
from handrail_cli.terminal.words import as_duration, local_time


def budget_row(budget: Budget) -> dict[str, object]:
    amounts = {name: getattr(budget, name) for name in ("limit", "spent", "reserved", "left")}
    whose = "(erased, or not kept)" if budget.per is None else ", ".join(budget.per) or "everyone"
    return {
        "total": budget.name,
        "for": whose,
        **{name: amount and f"{Decimal(amount):,f}" for name, amount in amounts.items()},
        "unit": budget.unit,
        "period": as_duration(budget.window) if budget.window else f"a {budget.period}",
        "resets": budget.resets_at and local_time(budget.resets_at),
    }
