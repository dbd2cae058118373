"""Budgets as a table, and why any of them is unknown."""

from collections.abc import Sequence
from decimal import Decimal

from handrail.models.budgets import Budget
from handrail_cli.terminal.output import print_list, warn
from handrail_cli.terminal.words import as_duration, counted, local_time


def print_budgets(budgets: Sequence[Budget], limit: int, as_json: bool = False) -> None:
    print_list(budgets, _row, "No total is in use.", limit, as_json)
    for budget in budgets[:limit]:
        if until := budget.unknown_until:
            requests = counted(budget.uncounted, "approved request", "approved requests")
            warn(
                f"{budget.name} is unknown for {_whose(budget)} until {local_time(until)}, as the "
                f"amount of {requests} is not a number. Until then, policies assume the worst."
            )


def _whose(budget: Budget) -> str:
    return "(erased, or not kept)" if budget.per is None else ", ".join(budget.per) or "everyone"


def _row(budget: Budget) -> dict[str, object]:
    amounts = {name: getattr(budget, name) for name in ("limit", "spent", "reserved", "left")}
    cells = {name: amount and f"{Decimal(amount):,f}" for name, amount in amounts.items()}
    if budget.uncounted:
        cells |= {"spent": f"at least {cells['spent']}", "left": "unknown"}
    return {
        "total": budget.name,
        "for": _whose(budget),
        **cells,
        "unit": budget.unit,
        "period": as_duration(budget.window) if budget.window else f"a {budget.period}",
        "resets": budget.resets_at and local_time(budget.resets_at),
    }
