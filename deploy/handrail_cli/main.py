"""The `handrail` command."""

import importlib
import pkgutil
from typing import Any

import click

from handrail.errors import HandrailError, Unavailable
from handrail_cli import commands
from handrail_service.printable import printable


class _Commands(click.Group):
    """Imports a command only when it is used, so that none pays for another's libraries."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HandrailError as error:
            lines = list(map(printable, str(error).split("\n")))
            if isinstance(error, Unavailable):
                lines.append("`handrail doctor` may say why.")
            raise click.ClickException("\n".join(lines)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="handrail")
def main() -> None:
    """Watch an AI agent live, stop it for a person's approval, and trust it with real tools.

    Start with `handrail dev --demo`. Settings come from HANDRAIL_* variables, and then from
    ./.handrail/env, which `handrail dev` writes.
    """
