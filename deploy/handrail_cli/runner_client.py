"""The command's client of the tool runner, apart so that other commands need not load it."""

from handrail.tools import ToolsClient
from handrail_cli.client import AnyRoute


class RunnerClient(AnyRoute, ToolsClient):
    pass
