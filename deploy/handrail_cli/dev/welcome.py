"""What `handrail dev` prints once everything is ready."""

import shlex
from collections.abc import Mapping

import click

from handrail import environment
from handrail_cli.dev.folder import DevFolder
from handrail_cli.services import SERVICES
from handrail_cli.terminal.output import print_table
from handrail_cli.tokens import LINK_HOURS, inbox_link


def welcome(folder: DevFolder, settings: Mapping[str, str]) -> None:
    click.secho("\nHandrail is ready. Ctrl-C stops it.\n", bold=True)
    addresses = [(f"  {name}", settings[kind.url_setting]) for name, kind in SERVICES.items()]
    print_table((), [*addresses, ("  logs", folder.logs)])
    if folder.env_file != environment.DEV_ENV_FILE.absolute():
        click.echo("\nTo point commands and the SDK at this stack:")
        click.echo(f"  set -a; . {shlex.quote(str(folder.env_file))}; set +a")
    if "HANDRAIL_JWT_SECRET" in settings:
        click.echo(f"\nThese links sign in to the inbox, for {LINK_HOURS} hours:")
        for user, admin in ((settings["HANDRAIL_USER"], False), ("admin", True)):
            click.echo(f"  {user:<8} {inbox_link(settings, user, admin=admin)}")
