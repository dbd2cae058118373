"""Giving a tool its user's token, for the account that the call was made with and no other."""

from dataclasses import dataclass, replace

from handrail.tools import BaseTool, ToolContext, results
from handrail.tools.results import Output
from handrail_tools.connections.account import Account, ConnectionChanged, NotConnected
from handrail_tools.connections.commands.accounts import Accounts
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.versions import CONNECTION_CHANGED


@dataclass
class CallTokens:
    accounts: Accounts

    async def account_for(self, tool: BaseTool, user_id: str | None) -> Account | Output | None:
        """The account that a new call would use, if it needs one; or its refusal."""
        if not (tool.connection and user_id):
            return None
        account = await self.accounts.account_of(user_id, tool.connection)
        return account or self._need_connection(tool.name, tool.connection)

    async def added_to(
        self, context: ToolContext, tool: BaseTool, stored: Operation | None
    ) -> ToolContext | Output:
        """The context to run with, or why the call cannot run. Raises `Unavailable`."""
        account_id = stored.account_id if stored else None
        if stored and bool(account_id) != bool(tool.connection):
            return _changed(tool.name, "the tool has come to act with another account")
        if not tool.connection:
            return context
        assert context.user_id, "a tool with a connection needs a signed-in user"
        try:
            token = await self.accounts.token_for(context.user_id, tool.connection, account_id)
        except NotConnected:
            return self._need_connection(tool.name, tool.connection)
        except ConnectionChanged:
            return _connected_again(tool.name, tool.connection)
        return replace(context, access_token=token)

    async def loss_of(self, stored: Operation) -> Output:
        """How a call ends whose account is no longer its user's."""
        name, connection = stored.tool_name, str(stored.connection)
        if await self.accounts.account_of(stored.user_id, connection):
            return _connected_again(name, connection)
        return self._need_connection(name, connection)

    async def note_refusal(self, output: Output, tool: BaseTool, context: ToolContext) -> None:
        """A token that its service refuses is renewed for the next call. This one is not resent."""
        if not (tool.connection and context.user_id and context.access_token):
            return
        details = output.get("details")
        if isinstance(details, dict) and details.get("http_status") == 401:
            await self.accounts.refused(context.user_id, tool.connection, context.access_token)

    def _need_connection(self, name: str, connection: str) -> Output:
        return results.need_connection(name, connection, self.accounts.connect_url(connection))


def _connected_again(name: str, connection: str) -> Output:
    return _changed(name, f"the user has connected {connection} again")


def _changed(name: str, how: str) -> Output:
    message = f"{name} did not run: {how} since the call was made. Call it again"
    return results.error(CONNECTION_CHANGED, message)
