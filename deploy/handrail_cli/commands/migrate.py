from contextlib import closing

import click

from handrail_cli.database import migrate_all
from handrail_cli.terminal.options import run_async
from handrail_cli.variables import MigrationVariables
from handrail_review.restores import commands as reviews
from handrail_review.schema import continuity
from handrail_service.configuration.settings import DatabaseUrl
from handrail_service.continuity.guard import ELSEWHERE, REMEDY
from handrail_service.storage.database import Database
from handrail_service.storage.roles import admit
from handrail_tools.restores import commands as calls

_RECOVERED = """\
Unfinished tool calls marked as unknown, for an admin to settle: {calls}
Unclaimed approvals marked as unknown, for an admin to settle: {approvals}
Standing approvals revoked: {grants}
Waiting reviews flagged, as they may have run: {waiting}
Delegations ended: {delegations}
Slack accounts unlinked, for their owners to link again: {slack_links}

Start the services. Nothing is approved or run, and no key works, until an admin has redone the
key revocations, stops, erasures and deletions of people that were made after the backup, and
then run `handrail restore confirm`."""


class _Settings(MigrationVariables):
    database_url: DatabaseUrl


@click.command("migrate")
@click.option(
    "--after-restore",
    is_flag=True,
    help="The database is a restored backup: take back whatever may have run since it was made.",
)
@click.option("--moved", is_flag=True, help="The database has moved, and nothing was lost.")
@run_async
async def command(after_restore: bool, moved: bool) -> None:
    """Bring the database to this release. Safe to run twice, or at once."""
    if after_restore and moved:
        raise click.UsageError("Give --moved if nothing was lost, and otherwise --after-restore")
    given = _Settings.from_environment()
    url = given.database_url
    await migrate_all(url)
    logins = {
        "handrail_review": given.review_database_user,
        "handrail_tools": given.tools_database_user,
    }
    for schema, login in logins.items():
        if login:
            await admit(url, schema, login)
    click.echo("The database is up to date.")
    with closing(Database(url, pool_size=1)) as database:
        if after_restore:
            counts = await reviews.recover(database)
            click.echo(_RECOVERED.format(calls=await calls.recover(database), **counts))
        elif moved:
            await reviews.note_move(database)
            await calls.note_move(database)
            click.echo("The services will go on with it where it is now.")
        elif (await continuity.standing(database)).is_elsewhere:
            click.echo(f"{ELSEWHERE} The services will answer 503. {REMEDY}", err=True)
