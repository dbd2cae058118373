"""A user's own connections. Each route needs a reviewer's token, which no agent has."""

from dataclasses import dataclass

from handrail.models.connections import (
    Connection,
    ConnectionFinish,
    ConnectionPage,
    ConnectionStart,
    ConnectionStarted,
)
from handrail_service.identity.callers import Caller, Kind, check_may_decide
from handrail_service.web.routes import route
from handrail_tools.connections.commands.connecting import Connecting

_ALL = "/api/tools/connections"
_ONE = _ALL + "/{name}"


@dataclass
class ConnectionRoutes:
    connecting: Connecting

    @route("GET", _ALL, allow=Kind.USER)
    async def list_connections(self, caller: Caller) -> ConnectionPage:
        """Every connection of the file, and whether the caller has an account there."""
        return ConnectionPage(items=await self.connecting.connections_of(_person(caller)))

    @route("POST", _ONE + "/start", allow=Kind.USER, errors=(404,))
    async def start_connecting(
        self, caller: Caller, name: str, body: ConnectionStart | None
    ) -> ConnectionStarted:
        """Where to send the caller's browser, to sign in at the provider."""
        url = await self.connecting.start(_person(caller), name, body.return_to if body else None)
        return ConnectionStarted(authorize_url=url)

    @route("POST", _ONE + "/finish", allow=Kind.USER, errors=(400, 404))
    async def finish_connecting(
        self, caller: Caller, name: str, body: ConnectionFinish
    ) -> Connection:
        """Hand in what the provider sent back. Only the user who started can, and only once."""
        return await self.connecting.finish(_person(caller), name, body)

    @route("DELETE", _ONE, allow=Kind.USER, errors=(404,))
    async def disconnect(self, caller: Caller, name: str) -> Connection:
        """Remove the caller's tokens, and ask the provider to revoke them."""
        return await self.connecting.disconnect(_person(caller), name)


def _person(caller: Caller) -> str:
    check_may_decide(caller, "Managing connections")
    assert caller.user_id
    return caller.user_id
