import click

from handrail.service.migrations import migrate
from handrail.service.settings import DatabaseUrl, Settings
from handrail_cli.services import PACKAGES_WITH_SCHEMA
from handrail_cli.terminal import run_async


class _Settings(Settings):
    database_url: DatabaseUrl


@click.command("migrate")
@run_async
async def command() -> None:
    """Bring the database to this release. Safe to run twice, or at once."""
    url = _Settings.from_environment().database_url
    for package in PACKAGES_WITH_SCHEMA:
        await migrate(url, package)
    click.echo("The database is up to date.")
