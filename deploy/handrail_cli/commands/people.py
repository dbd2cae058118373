import click

from handrail.models.people import KnownPerson, PersonPage, Reach
from handrail.rest import path_segment
from handrail_cli.client import Client
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import print_list, print_result
from handrail_cli.terminal.words import counted, local_time


@click.group("people")
def command() -> None:
    """See who has signed in to the inbox, and forget someone who has left."""


@command.command("list")
@options.limit
@acting_as("admin")
@options.as_json
async def list_people(token: str, limit: int, as_json: bool) -> None:
    """List everyone who has signed in, newcomers first."""
    async with Client(token=token) as client:
        people = await client.listed(PersonPage, "/api/people", limit)
    print_list(people, _row, "Nobody has signed in to the inbox.", limit, as_json)


@command.command()
@click.argument("user_id", metavar="USER")
@acting_as("admin")
@options.as_json
async def delete(token: str, user_id: str, as_json: bool) -> None:
    """Forget USER, and end their Slack link, delegations and standing approvals."""
    user_id = user_id.strip()
    async with Client(token=token) as client:
        await client.ask("DELETE", f"/api/people/{path_segment(user_id)}")
    done = f"Forgot {user_id}. Only your identity provider can keep them from signing in again."
    print_result({"deleted": user_id}, done, as_json)


@command.command()
@click.argument("review_id", metavar="ID")
@acting_as("admin")
@options.as_json
async def reach(token: str, review_id: str, as_json: bool) -> None:
    """Count the known people who could vote on a review now."""
    async with Client(token=token) as client:
        path = f"/api/reach/{path_segment(review_id.strip())}"
        found = Reach.model_validate(await client.ask("GET", path))
    known = counted(found.known, "known person", "known people")
    print_result(found, f"{known} could vote now. Messages reach {found.reachable:,}.", as_json)


def _row(person: KnownPerson) -> dict[str, object]:
    return {
        "id": person.user_id,
        "name": person.name,
        "mail": person.email,
        "groups": ", ".join(person.groups),
        "told by": person.channel,
        "seen": local_time(person.seen_at),
    }
