import click

from handrail.models.budgets import BudgetPage
from handrail_cli.client import Client
from handrail_cli.terminal import options
from handrail_cli.terminal.budgets import print_budgets
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import say
from handrail_cli.terminal.words import counted


@click.command("budgets")
@click.option("--name", help="Only this total.")
@options.limit
@acting_as("admin by default")
@options.as_json
async def command(token: str, name: str | None, limit: int, as_json: bool) -> None:
    """Show what is spent, reserved and left of each total in use. For admins and auditors."""
    async with Client(token=token) as client:
        budgets = await client.listed(BudgetPage, "/api/budgets", limit, name=name)
        first = await client.page(BudgetPage, "/api/budgets", name=name, limit=1)
    print_budgets(budgets, limit, as_json)
    for total, count in first.uncounted.items():
        left_out = counted(count, "approved request", "approved requests")
        say(f"{total} leaves out {left_out}, for which it could not be worked out.", err=True)
