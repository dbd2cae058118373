import sys
from typing import Any

import click

from handrail.models import Erasure, ErasurePage, ErasureRequest
from handrail.models.erasures import Mention
from handrail_cli.client import Client, checked
from handrail_cli.commands.erase import finding, following
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import print_json, print_list, say
from handrail_service.printable import printable


@click.command("erase")
@click.option("--for-user", "user_id", metavar="USER", help="Erase all that was done for a user.")
@click.option("--review", "node_exec_id", metavar="ID", help="Erase one review, or one tool call.")
@click.option(
    "--run",
    "runs",
    multiple=True,
    metavar="ID",
    help="Erase one run; --for-user says whose. After a search, only this run of those found, "
    "and it is repeatable.",
)
@click.option(
    "--mentioning",
    "text",
    metavar="TEXT",
    help="List the runs in which this text is stored. With --reason, then offer to erase them.",
)
@click.option("--found", "mention_id", metavar="ID", help="The same, for an earlier search.")
@click.option("--reason", "-m", help="Why. It is kept for good, so put nothing personal in it.")
@click.option("--show", "erasure_id", metavar="ID", help="Follow an earlier erasure instead.")
@click.option("--list", "listing", is_flag=True, help="List the erasures instead, newest first.")
@click.option(
    "--wait/--no-wait", default=True, help="Whether to follow it until it is done, as by default."
)
@options.yes
@options.limit
@acting_as("admin by default")
@options.as_json
async def command(
    token: str,
    user_id: str | None,
    node_exec_id: str | None,
    runs: tuple[str, ...],
    text: str | None,
    mention_id: str | None,
    reason: str | None,
    erasure_id: str | None,
    listing: bool,
    wait: bool,
    yes: bool,
    limit: int,
    as_json: bool,
) -> None:
    """Erase what is stored of a person, of a run or of one review, for good.

    What waits is withdrawn first. Ids, times and who decided what are kept. The runs that a search
    finds are erased only once you agree, or with --yes.
    """
    is_a_search = text is not None or mention_id is not None
    whose = next(iter(runs), user_id)
    if is_a_search and runs:
        whose = None
    given = (whose, node_exec_id, text, mention_id, erasure_id)
    if sum(each is not None for each in given) + listing != 1:
        raise click.UsageError(
            "Give one of --for-user, --review, --run, --mentioning, --found, --show and --list. "
            "(--user says who you are.)"
        )
    if len(runs) > 1 and not is_a_search:
        raise click.UsageError("Give --run once, or choose among the runs of a search")
    if text and reason and text.strip().casefold() in reason.casefold():
        raise click.UsageError("The reason is kept for good, so leave that text out of it")

    async with Client(token=token, retry_for=0 if reason or text else 10) as client:
        if listing:
            found = await client.listed(ErasurePage, "/api/erasures", limit)
            print_list(found, following.row, "Nothing has been erased.", limit, as_json)
            return
        if erasure_id is not None:
            erasure = await following.read(client, erasure_id.strip())
        elif is_a_search:
            id = (
                (mention_id or "").strip()
                if text is None
                else await finding.begin_search(client, text)
            )
            mention = await finding.search(token, id, wait or reason is not None)
            if not _goes_on(mention, runs, reason, yes, as_json):
                return
            chosen = [
                run if user_id is None else {"user_id": user_id, "graph_exec_id": run}
                for run in runs
            ]
            erasure = await _begin(client, mention_id=id, runs=chosen or None, reason=reason)
        elif reason is None:
            raise click.UsageError("Say why with --reason")
        else:
            if runs and user_id is None:
                user_id = await finding.owner_of(client, runs[0])
            what = {"user_id": user_id, "node_exec_id": node_exec_id, "reason": reason}
            what["graph_exec_id"] = next(iter(runs), None)
            if sys.stdin.isatty() and not yes:
                _confirm(following.whom(checked(ErasureRequest, **what)))
            erasure = await _begin(client, **what)
    if wait and erasure.status == "running":
        erasure = await following.follow(token, erasure)
    (print_json if as_json else following.describe)(erasure)


def _goes_on(
    mention: Mention, chosen: tuple[str, ...], reason: str | None, yes: bool, as_json: bool
) -> bool:
    """Show what a search found. A script too must agree, since anyone can plant a name in a run."""
    is_erasing = bool(reason and mention.runs)
    if not as_json:
        finding.describe(mention)
    elif not (is_erasing and yes):
        print_json(mention)
    if is_erasing and not yes:
        _confirm(f"{len(set(chosen)) or mention.run_count:,} of the runs above")
    elif mention.runs and not reason:
        erasing = f"handrail erase --found {mention.id} --reason WHY [--run ID]..."
        say(f"Nothing is erased yet. To erase these runs, or some of them: {erasing}", err=True)
    return is_erasing


def _confirm(what: str) -> None:
    click.confirm(printable(f"Erase {what}? It cannot be undone."), abort=True, err=True)


async def _begin(client: Client, **fields: Any) -> Erasure:
    body = checked(ErasureRequest, **fields)
    return Erasure.model_validate(await client.ask("POST", "/api/erasures", body))
