"""What a deploy of the tools in this folder would make of the calls that wait."""

from handrail.errors import ConfigurationError
from handrail.models import Operation
from handrail_cli.toolset import Toolset
from handrail_service.configuration.file import ConfigFile
from handrail_tools import builtin_tools
from handrail_tools.operations.versions import CONNECTION_CHANGED, TOOL_CHANGED, Identity
from handrail_tools.policies.gaps import server_of
from handrail_tools.reviews.commands.readiness import Misfit, fitted_to


class Deploy:
    def __init__(self, file: ConfigFile) -> None:
        toolset = Toolset(file)
        if toolset.failures:
            raise ConfigurationError("\n".join(toolset.failures))
        self._tools, self._servers = toolset.tools, toolset.unlisted_servers()

    def can_judge(self, call: Operation) -> bool:
        """An MCP server's tools are not in the folder."""
        return call.tool_name in self._tools or not server_of(call.tool_name, self._servers)

    async def would_end(self, call: Operation) -> Misfit | None:
        if call.tool_name in builtin_tools.NAMES:
            return None
        if (tool := self._tools.get(call.tool_name)) is None:
            return Misfit("unavailable", "the tool is gone")
        made_for = Identity(call.tool_digest, call.tool_version)
        fit = await fitted_to(tool, call.arguments or {}, made_for, call.reviewed)
        if not isinstance(fit, Misfit):
            is_same = call.connection == tool.connection
            return None if is_same else Misfit(CONNECTION_CHANGED, "its connection has changed")
        if fit.code != TOOL_CHANGED:
            return fit
        if call.tool_version is not None and tool.version is not None:
            return fit._replace(cause=f"it is for version {call.tool_version}, not {tool.version}")
        return fit._replace(cause="the tool's description or schema has changed")
