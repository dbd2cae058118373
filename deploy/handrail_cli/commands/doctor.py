import logging
import os
import sys
from pathlib import Path

import click

from handrail_cli.services import SERVICES
from handrail_cli.terminal import options
from handrail_cli.terminal.options import run_async
from handrail_cli.terminal.output import print_json
from handrail_service.printable import printable

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command("doctor")
@click.argument("services", nargs=-1, type=click.Choice(list(SERVICES)))
@click.option("--token", help="Also say who this token names, and what it may do.")
@options.config
@options.as_json
@run_async
async def command(
    services: tuple[str, ...], token: str | None, config: Path | None, as_json: bool
) -> None:
    """Check settings, servers, migrations and keys, and say what to do.

    Name services to check only what they need. Exits with 1 if it finds a problem.
    """
    from handrail_cli.doctor.examine import examine
    from handrail_service.process.logs import configure_logging

    # Each failure is reported once, as a finding.
    configure_logging("doctor", "error")
    logging.disable()
    if config:
        os.environ["HANDRAIL_CONFIG"] = str(config)
    findings = await examine(services or list(SERVICES), token)
    if as_json:
        print_json(findings)
    else:
        for finding in findings:
            status = click.style(f"{finding.status:<9}", fg=_COLOURS[finding.status])
            click.echo(f"{status}{finding.check}: {printable(finding.detail)}")
            if finding.advice:
                click.echo(f"{'':<9}{printable(finding.advice)}")
    sys.exit(int(any(finding.status == "problem" for finding in findings)))
