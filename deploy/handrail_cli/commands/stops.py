from contextlib import suppress

import click

from handrail.errors import HandrailError
from handrail.models import Stop, StopPage, StopRequest
from handrail.models.agents import STOP_FIELDS
from handrail.rest import path_segment
from handrail_cli.client import Client, checked
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import print_list, print_result, warn
from handrail_cli.terminal.words import covered_by, local_time


@click.group("stops")
def command() -> None:
    """Stop an agent, a tool, a user, a run or everything, and lift stops."""


@command.command()
@click.option("--reason", "-m", required=True, help="The agent and its users receive it.")
@click.option("--agent", metavar="NAME", help="Stop this agent.")
@click.option("--node", "node_id", metavar="NAME", help="Stop this step or tool.")
@click.option("--for-user", "user_id", metavar="USER", help="Stop what is done for this user.")
@click.option("--run", "graph_exec_id", metavar="ID", help="Stop this run or session.")
@click.option("--all", "everything", is_flag=True, help="Stop everything.")
@acting_as("admin by default")
@options.as_json
async def create(
    token: str, reason: str, everything: bool, as_json: bool, **covered: str | None
) -> None:
    """Stop what matches all the options exactly. What waits under it is withdrawn for good."""
    if everything == any(value is not None for value in covered.values()):
        raise click.UsageError(
            "Give either --all, or some of --agent, --node, --for-user and --run"
        )
    body = checked(StopRequest, reason=reason, all=everything, **covered)
    # Asking twice could make a second stop, which would stay when the first is lifted.
    async with Client(token=token, retry_for=0) as client:
        stop = Stop.model_validate(await client.ask("POST", "/api/stops", body))
        undo = f"To undo it: handrail stops lift {stop.id}"
        print_result(stop, f"Stopped {covered_by(stop)}. {undo}", as_json)
        with suppress(HandrailError):  # The stop holds, whatever becomes of this advice.
            await _warn_if_it_may_miss(client, stop)


async def _warn_if_it_may_miss(client: Client, stop: Stop) -> None:
    names = [name for field in STOP_FIELDS if (name := getattr(stop, field))]
    doubts = [f"{n!r} has a * or an outer space" for n in names if "*" in n or n != n.strip()]
    if not doubts and stop.agent and not await _is_known(client, stop.agent):
        doubts = [f"you can see no key or run of the agent {stop.agent!r}"]
    for doubt in doubts:
        warn(f"a stop matches names exactly, letter case included, and {doubt}.")


async def _is_known(client: Client, agent: str) -> bool:
    """Whether the caller can see a key or a run of an agent with exactly this name."""
    for path in ("/api/keys", "/api/runs"):
        if (await client.ask("GET", path, agent=agent, limit=1))["items"]:
            return True
    return False


@command.command("list")
@options.limit
@acting_as("admin by default", key="last")
@options.as_json
async def list_stops(token: str, limit: int, as_json: bool) -> None:
    """List the stops in force, newest first: all for an admin, else those that may cover you."""
    async with Client(token=token) as client:
        stops = await client.listed(StopPage, "/api/stops", limit)
    print_list(stops, _row, "No stop is in force.", limit, as_json)


@command.command()
@click.argument("stop_id", metavar="ID")
@acting_as("admin by default")
@options.as_json
async def lift(token: str, stop_id: str, as_json: bool) -> None:
    """Lift a stop. Nothing that it withdrew or cancelled comes back."""
    async with Client(token=token) as client:
        path = f"/api/stops/{path_segment(stop_id.strip())}"
        stop = Stop.model_validate(await client.ask("DELETE", path))
    print_result(stop, f"Lifted the stop of {covered_by(stop)}", as_json)


def _row(stop: Stop) -> dict[str, object]:
    return {
        "id": stop.id,
        "covers": covered_by(stop),
        "by": stop.created_by,
        "since": local_time(stop.created_at),
        "reason": stop.reason,
    }
