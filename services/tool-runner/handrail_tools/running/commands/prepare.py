"""All the waiting that a call needs, before it is claimed. Until then it is surely unsent."""

from dataclasses import dataclass

from handrail.tools import ToolContext, ToolError, results
from handrail.tools.results import Output
from handrail_service.process.concealment import concealed, concealing
from handrail_tools.mcp_servers.tool import UpstreamTool
from handrail_tools.operations.operation import Operation
from handrail_tools.reviews.commands.marks import Marker
from handrail_tools.reviews.commands.tokens import CallTokens
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.dispatch import Attempt, time_limit

Ready = tuple[Attempt, ToolContext]


@dataclass
class Preparer:
    marker: Marker
    tokens: CallTokens
    settings: ToolsSettings

    async def prepare(
        self,
        attempt: Attempt,
        context: ToolContext,
        stored: Operation | None = None,
        is_anonymous: bool = False,
    ) -> Ready | Output:
        """What can be dispatched at once, or why nothing can.

        Raises `Unavailable`; or, for a reviewed call, `ToolChanged`.
        """
        tool, is_reviewed = attempt.tool, bool(stored and stored.reviewed)
        if isinstance(with_token := await self.tokens.added_to(context, tool, stored), dict):
            return with_token
        user_id, token = context.user_id, with_token.access_token
        try:
            if isinstance(tool, UpstreamTool):
                patience = time_limit(tool, self.settings)
                tool = await tool.connected(patience, is_reviewed, user_id, token)
        except ToolError as refusal:
            with concealing(token):
                output: Output = concealed(results.raised(tool.name, refusal))
            await self.tokens.note_refusal(output, tool, with_token)
            return output
        # No policy ever judges a stranger's call, and a stranger could store marks without end.
        if not is_anonymous:
            call_id, run = stored.id if stored else context.tool_call_id, context.session.session_id
            await self.marker.mark(tool.name, call_id, user_id, context.agent, run)
        return attempt._replace(tool=tool), with_token
