from typing import Any

import click

from handrail import environment
from handrail_cli.terminal import options
from handrail_cli.tokens import lifetime, mint_token
from handrail_service.configuration.settings import IdentitySettings


@click.command("token")
@click.argument("user")
@options.group
@options.admin
@click.option("--auditor", is_flag=True, help="The user reads whatever an admin reads.")
@click.option(
    "--ttl",
    type=lifetime,
    default="1h",
    metavar="DURATION",
    show_default=True,
    help="How long it lasts.",
)
@click.option(
    "--for-reviews", is_flag=True, help="A token that decides, in place of one that calls tools."
)
@click.option("--name", help="The user's name, which the inbox shows.")
@click.option("--email", metavar="ADDRESS", help="Where the user gets mail, once signed in.")
def command(user: str, **options: Any) -> None:
    """Print a token for USER, signed with HANDRAIL_JWT_SECRET."""
    if "HANDRAIL_JWKS_URL" not in environment.read():
        environment.require("HANDRAIL_JWT_SECRET")
    click.echo(mint_token(IdentitySettings.from_environment(), user, **options))
