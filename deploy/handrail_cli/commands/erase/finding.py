"""Finding the runs to erase."""

import click

from handrail.errors import ApiError
from handrail.models.erasures import Mention, MentionRequest
from handrail.rest import path_segment
from handrail_cli.client import Client, checked
from handrail_cli.commands.erase.following import PATIENCE_SECONDS, until_done
from handrail_cli.terminal.output import print_table, say


async def begin_search(client: Client, text: str) -> str:
    id: str = (await client.ask("POST", "/api/mentions", checked(MentionRequest, text=text)))["id"]
    say(f"It goes on if you leave. To return: handrail erase --found {id}", err=True)
    return id


async def search(token: str, id: str, wait: bool) -> Mention:
    """With all its runs, once it is done."""
    async with Client(token=token, retry_for=PATIENCE_SECONDS) as client:

        async def read(cursor: str | None = None) -> Mention:
            path = f"/api/mentions/{path_segment(id)}"
            return Mention.model_validate(await client.ask("GET", path, cursor=cursor))

        mention = await read()
        if wait:
            mention = await until_done(mention, read, _progress)
        while mention.next_cursor:
            page = await read(mention.next_cursor)
            mention.runs += page.runs
            mention.next_cursor = page.next_cursor
        return mention


def describe(mention: Mention) -> None:
    if mention.status == "running":
        say(f"Search {mention.id} is running. {_progress(mention)}")
        return
    rows = (
        (run.graph_exec_id, run.user_id, ", ".join(run.agents), ", ".join(run.found_in))
        for run in mention.runs
    )
    print_table(["run", "user", "agent", "found in"], rows, "No run mentions it.")
    if count := mention.other_records:
        say(f"Audit records that belong to no run hold it too ({count:,} of them), and are kept.")
    if mention.found_no_runner:
        say("No tool runner has ever been in touch, so no calls were searched.")


async def owner_of(client: Client, run_id: str) -> str:
    """The one user who has a run with this id, by its reviews and its history."""
    page = await client.ask("GET", "/api/review/items", graph_exec_id=run_id, limit=100)
    owners = {review["user_id"] for review in page["items"]}
    try:
        owners.add((await client.ask("GET", f"/api/runs/{path_segment(run_id)}"))["run"]["user_id"])
    except ApiError as error:
        if error.status == 422:  # The history has several users' runs of this id.
            owners.clear()
    if len(owners) != 1:
        raise click.UsageError(f"Say whose run {run_id!r} is, with --for-user")
    return str(owners.pop())


def _progress(mention: Mention) -> str:
    waiting = f" Waiting for {mention.waiting_for}." if mention.waiting_for else ""
    return f"Searched {mention.progress:.0%}. Runs found so far: {mention.run_count:,}.{waiting}"
