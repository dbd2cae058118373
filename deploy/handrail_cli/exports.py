"""What the commands that download an export share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2

from handrail.errors import Unavailable, describe
from handrail.rest import REQUEST_TIMEOUT, refusal_in
from handrail.review import ReviewClient

PATIENCE = REQUEST_TIMEOUT * 10


class ExportClient(ReviewClient):
    @asynccontextmanager
    async def _download(
        self, path: str, **query: str
    ) -> AsyncIterator[tuple[AsyncIterator[bytes], int]]:
        """The body, and how many reviews or records the service expects it to hold."""
        cause = ""
        try:
            async with self._http.stream("GET", path, params=query, timeout=PATIENCE) as response:
                if not response.is_success:
                    await response.aread()
                    raise refusal_in(response)
                cause = "the export is incomplete: "
                yield response.aiter_bytes(), int(response.headers.get("x-total-count", 0))
        except httpx2.TransportError as error:
            raise Unavailable(self._service, cause + describe(error)) from None
