import click

from handrail.models.connections import Connection, ConnectionPage
from handrail.rest import path_segment
from handrail_cli.runner_client import RunnerClient
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import print_list, print_result
from handrail_cli.terminal.words import local_time

_PATH = "/api/tools/connections"


@click.group("connections")
def command() -> None:
    """See and end your own accounts that tools act with. You connect one in the inbox."""


@command.command("list")
@acting_as("reviewer")
@options.as_json
async def list_connections(token: str, as_json: bool) -> None:
    """List each connection, with the account that you have connected to it."""
    async with RunnerClient(token=token) as client:
        found = (await client.page(ConnectionPage, _PATH)).items
    print_list(found, _row, "The tool runner's file has no connection.", len(found), as_json)


@command.command()
@click.argument("name")
@acting_as("reviewer")
@options.as_json
async def disconnect(token: str, name: str, as_json: bool) -> None:
    """Remove your tokens, and ask the provider to revoke them."""
    async with RunnerClient(token=token) as client:
        path = f"{_PATH}/{path_segment(name.strip())}"
        ended = Connection.model_validate(await client.ask("DELETE", path))
    words = {
        True: f"Disconnected {ended.name}",
        False: f"Disconnected {ended.name}. {ended.provider} did not confirm it, so remove "
        "Handrail's access there too.",
        None: f"You had not connected {ended.name}",
    }
    print_result(ended, words[ended.revoked], as_json)


def _row(connection: Connection) -> dict[str, object]:
    since = connection.connected_at
    return {
        "name": connection.name,
        "provider": connection.provider,
        "account": (connection.account or "connected") if since else "not connected",
        "since": since and local_time(since),
        "tools": len(connection.tools),
    }
