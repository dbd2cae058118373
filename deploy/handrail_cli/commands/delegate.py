from datetime import datetime

import click

from handrail.errors import ApiError
from handrail.models.people import (
    Delegation,
    DelegationPage,
    DelegationRequest,
    Names,
    NamesRequest,
)
from handrail.rest import path_segment
from handrail_cli.client import Client, checked
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import print_list, print_result, say
from handrail_cli.terminal.words import local_time
from handrail_service.web.moments import read_moment

PATH = "/api/delegations"
UNKNOWN = "Open the inbox once. Until then, your deputy cannot vote for your groups."
NAMELESS = "Handrail knows no name for your deputy. Check that this is their id, capitals included."


def _end_in(text: str) -> datetime:
    """A date includes that whole day, in this machine's zone."""
    return read_moment(text, is_end=True, zone=None, ahead=True)


@click.command("delegate")
@click.argument("deputy", required=False)
@click.option(
    "--until",
    type=_end_in,
    metavar="TIME",
    help="The last day, a time, or a duration such as 14d. At most 30 days from now.",
)
@click.option("--list", "lists", is_flag=True, help="List those that you gave or hold.")
@click.option("--all", "everyones", is_flag=True, help="For an admin: list everyone's.")
@click.option("--end", metavar="ID", help="End a delegation.")
@options.limit
@acting_as("reviewer")
@options.as_json
async def command(
    token: str,
    deputy: str | None,
    until: datetime | None,
    lists: bool,
    everyones: bool,
    end: str | None,
    limit: int,
    as_json: bool,
) -> None:
    """Let DEPUTY, a user's id, vote in your place, under the policies that allow it."""
    lists |= everyones
    if [bool(deputy), lists, bool(end)].count(True) != 1 or bool(deputy) != bool(until):
        raise click.UsageError("Give DEPUTY with --until, or --list, or --end")
    async with Client(token=token) as client:
        if deputy:
            body = checked(DelegationRequest, to=deputy.strip(), until=until)
            new = Delegation.model_validate(await client.ask("POST", PATH, body))
            undo = f"To end it: handrail delegate --end {new.id}"
            done = f"{new.to} stands in for you until {local_time(new.until)}. {undo}"
            print_result(new, done, as_json)
            if not await _is_known(client):
                say(UNKNOWN, err=True)
            asked = NamesRequest(ids=[new.to])
            if not Names.model_validate(await client.ask("POST", "/api/people/names", asked)).names:
                say(NAMELESS, err=True)
        elif end:
            await client.ask("DELETE", f"{PATH}/{path_segment(end.strip())}")
            print_result({"ended": end.strip()}, "Ended the delegation", as_json)
        else:
            found = await client.listed(DelegationPage, PATH, limit, all=everyones)
            print_list(found, _row, "No delegation is in force.", limit, as_json)


async def _is_known(client: Client) -> bool:
    try:
        await client.ask("GET", "/api/people/self")
    except ApiError as refusal:
        return refusal.status != 404
    return True


def _row(delegation: Delegation) -> dict[str, object]:
    return {
        "id": delegation.id,
        "giver": delegation.user_id,
        "deputy": delegation.to,
        "until": local_time(delegation.until),
    }
