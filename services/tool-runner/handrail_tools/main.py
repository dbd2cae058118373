"""Running the tool runner as a process."""

import gc

from handrail.service.server import run_service
from handrail_tools.app import create_app
from handrail_tools.settings import ToolsSettings


def serve(host: str, port: int) -> None:
    # Under load, collections otherwise take a tenth of the time, mostly walking imported modules.
    gc.freeze()
    gc.set_threshold(10_000)
    run_service("tools", create_app, ToolsSettings.from_environment(), host, port)
