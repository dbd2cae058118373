"""Calls with no key. Those of one name share an id, so a second one would not run."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from handrail.errors import InvalidData
from handrail.runs.clients import Clients


class KeylessCalls:
    def __init__(self, clients: Clients) -> None:
        self.returned: set[str] = set()
        """The tools whose stored call has given this opening its result."""
        self._clients = clients
        self._under_way: Counter[str] = Counter()
        self._stored_tools: set[str] | None = None

    @asynccontextmanager
    async def only_call_of(self, name: str) -> AsyncIterator[None]:
        """Refuses a call that would get another's result as if it were its own."""
        self._under_way[name] += 1
        try:
            if name in self.returned or (self._under_way[name] > 1 and await self._is_stored(name)):
                raise InvalidData(
                    f"This run has already called {name!r} with no `key`, so this would be the "
                    "same call, and would not run. Give each call its own `key`."
                )
            yield
        finally:
            self._under_way[name] -= 1

    async def _is_stored(self, name: str) -> bool:
        if self._stored_tools is None:
            tools = await self._clients.tools.list_tools(stored=True)
            self._stored_tools = {tool["function"]["name"] for tool in tools}
        return name in self._stored_tools
