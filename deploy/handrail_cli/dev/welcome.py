"""What `handrail dev` prints once everything is ready."""

import shlex
from collections.abc import Mapping

import click

from handrail import environment
from handrail.service.settings import IdentitySettings
from handrail.service.tokens import mint_token
from handrail_cli.dev.folder import DevFolder
from handrail_cli.dev.settings import DEFAULT_USER
from handrail_cli.services import SERVICES
from handrail_cli.terminal import print_table

_PEOPLE = {DEFAULT_USER: [], "bob": ["finance"], "carol": ["finance"], "admin": []}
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
        for user, groups in _PEOPLE.items():
            token = mint_token(
                identity,
                user,
                groups=groups,
                admin=user == "admin",
                ttl=_LINK_HOURS * 3600,
                for_reviews=True,
            )
            label = " in ".join([user, *groups])
            click.echo(f"  {label:<18}{settings['HANDRAIL_PUBLIC_URL']}/#token={token}")
    click.echo()
