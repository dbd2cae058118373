"""What `handrail dev` prints once everything is ready."""

import shlex
from collections.abc import Mapping

import click

from handrail import environment
from handrail.service.settings import IdentitySettings
from handrail.service.tokens import mint_token
from handrail_cli.dev.folder import DevFolder
from handrail_cli.services import SERVICES
from handrail_cli.terminal import print_table

_LINK_HOURS = 24


def welcome(folder: DevFolder, settings: Mapping[str, str]) -> None:
    click.secho("\nHandrail is ready. Ctrl-C stops it.\n", bold=True)
    addresses = [(f"  {name}", settings[kind.url_setting]) for name, kind in SERVICES.items()]
    print_table((), [*addresses, ("  logs", folder.logs)])
    if folder.env_file != environment.DEV_ENV_FILE.absolute():
        click.echo("\nTo point commands and the SDK at this stack:")
        click.echo(f"  set -a; . {shlex.quote(str(folder.env_file))}; set +a")
    if "HANDRAIL_JWT_SECRET" in settings:
        identity = IdentitySettings.from_environment(settings)
        click.echo(f"\nThese links sign in to the inbox, for {_LINK_HOURS} hours:")
        for user, admin in ((settings["HANDRAIL_USER"], False), ("admin", True)):
            token = mint_token(
                identity, user, admin=admin, ttl=_LINK_HOURS * 3600, for_reviews=True
            )
            click.echo(f"  {user:<8} {settings['HANDRAIL_PUBLIC_URL'].rstrip('/')}/#token={token}")
