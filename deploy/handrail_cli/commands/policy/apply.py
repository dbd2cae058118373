from collections import Counter
from functools import partial

import click

from handrail.rest import REQUEST_TIMEOUT
from handrail_cli.client import Client, pages
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import print_json, print_table
from handrail_review.policy_changes.applying import EFFECTS, AppliedPage

# Few enough to answer well within a proxy's time-out.
APPLIED_AT_ONCE = 500


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@acting_as("admin")
@options.as_json
async def apply(token: str, dry_run: bool, as_json: bool) -> None:
    """Judge waiting reviews by the file that the review service now has. It approves nothing."""
    async with Client(token=token) as client:
        applied = pages(partial(_apply_some, client, dry_run))
        items = [item async for page in applied for item in page.items]
    found = Counter(item.effect for item in items)
    counts = {effect: found[effect] for effect in EFFECTS}
    if as_json:
        print_json({"dry_run": dry_run, **counts, "items": items})
        return
    rows = [
        (i.node_exec_id, i.node_id, i.effect, i.previous_policy, i.policy, i.voided_votes or None)
        for i in items
    ]
    headers = ["id", "node", "effect", "old policy", "policy", "votes void"]
    print_table(headers, rows, "No review waits under an older policy.")
    if items:
        summary = ", ".join(f"{count:,} {effect}" for effect, count in counts.items())
        click.echo(f"Nothing was changed. Applying would leave {summary}." if dry_run else summary)


async def _apply_some(client: Client, dry_run: bool, cursor: str | None) -> AppliedPage:
    body = {"dry_run": dry_run, "limit": APPLIED_AT_ONCE, "cursor": cursor}
    answer = await client.ask("POST", "/api/policies/apply", body, timeout=2 * REQUEST_TIMEOUT)
    return AppliedPage.model_validate(answer)
