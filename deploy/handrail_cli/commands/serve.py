import gc
import importlib
import os
import signal
import sys
from pathlib import Path

import click

from handrail_cli.services import SERVICES
from handrail_cli.terminal import options


@click.command("serve")
@click.argument("service", type=click.Choice(list(SERVICES)))
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    help=f"By default: {', '.join(f'{name} {kind.port}' for name, kind in SERVICES.items())}.",
)
@options.config
def command(service: str, host: str, port: int | None, config: Path | None) -> None:
    """Run one service. On SIGHUP it reads its policies again."""
    if sys.platform != "win32":
        # Hold back SIGHUP until the server has a handler for it.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    if config:
        os.environ["HANDRAIL_CONFIG"] = str(config)
    kind = SERVICES[service]
    # Importing makes little garbage, and looking for it slows the start.
    gc.disable()
    try:
        service_main = importlib.import_module(f"{kind.package}.main")
        # Keep later garbage collections from walking through the imported libraries.
        gc.freeze()
    finally:
        gc.enable()
    service_main.serve(host, port or kind.port)
