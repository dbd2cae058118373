"""The clients of one attempt at a run."""

from functools import cached_property
from typing import TypeVar

from handrail import environment
from handrail.rest import RestClient
from handrail.review import ReviewClient
from handrail.tools import ToolsClient

Client = TypeVar("Client", bound=RestClient)


class Clients:
    """Each is made on first use, so a run needs the address only of the services that it uses."""

    def __init__(self, settings: environment.Values, retry_for: float) -> None:
        self._settings = settings
        self._retry_for = retry_for
        self._made: list[RestClient] = []

    @cached_property
    def reviews(self) -> ReviewClient:
        return self._make(ReviewClient)

    @cached_property
    def tools(self) -> ToolsClient:
        return self._make(ToolsClient)

    async def close(self) -> None:
        for client in self._made:
            await client.close()

    def _make(self, kind: type[Client]) -> Client:
        client = kind(retry_for=self._retry_for, settings=self._settings)
        self._made.append(client)
        return client
