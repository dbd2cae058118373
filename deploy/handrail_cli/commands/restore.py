import click

from handrail.models.restores import Restore
from handrail_cli.client import Client
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import print_json
from handrail_cli.terminal.words import local_time


@click.group("restore")
def command() -> None:
    """Let work go on after `handrail migrate --after-restore`."""


@command.command()
@acting_as("admin")
@options.as_json
async def status(token: str, as_json: bool) -> None:
    """Say whether a restore waits for an admin."""
    async with Client(token=token) as client:
        _report(Restore.model_validate(await client.ask("GET", "/api/restore")), as_json)


@command.command()
@acting_as("admin")
@options.as_json
async def confirm(token: str, as_json: bool) -> None:
    """Say that the key revocations, stops and erasures that the backup lacked are redone."""
    async with Client(token=token) as client:
        _report(Restore.model_validate(await client.ask("POST", "/api/restore/confirm")), as_json)


def _report(restore: Restore, as_json: bool) -> None:
    if as_json:
        print_json(restore)
    elif restore.restored_at is None:
        click.echo("The database has not been restored, so there is nothing to confirm.")
    elif restore.confirmed_at is None:
        click.echo(f"The restore of {local_time(restore.restored_at)} waits for an admin.")
    else:
        click.echo(
            f"The restore was confirmed at {local_time(restore.confirmed_at)}. Work goes on."
        )
