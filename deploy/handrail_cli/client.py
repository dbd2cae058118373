"""The command's client of the review service, for the routes that the SDK has no method for."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, Protocol, Self, TypeVar

from pydantic import BaseModel, ValidationError

from handrail import errors
from handrail.rest import REQUEST_TIMEOUT, Answer, RestClient, refusal_in, target_of
from handrail.review import ReviewClient

PAGE_SIZE = 100
REPORT_TIMEOUT = REQUEST_TIMEOUT * 10

Item = TypeVar("Item")
Model = TypeVar("Model", bound=BaseModel)


class Page(Protocol[Item]):
    items: list[Item]
    next_cursor: str | None

    @classmethod
    def model_validate(cls, obj: Any) -> Self: ...


AnyPage = TypeVar("AnyPage", bound=Page[Any])


async def pages(fetch: Callable[..., Awaitable[AnyPage]]) -> AsyncIterator[AnyPage]:
    """Each page in order. `fetch` takes a `cursor`, which is None for the first."""
    yield (page := await fetch(cursor=None))
    while page.next_cursor is not None:
        yield (page := await fetch(cursor=page.next_cursor))


async def collect(fetch: Callable[..., Awaitable[Page[Item]]], limit: int) -> list[Item]:
    """The first items: more than `limit` if there are more, so that the caller can say so."""
    found: list[Item] = []
    async for page in pages(partial(fetch, limit=PAGE_SIZE)):
        found += page.items
        if len(found) > limit:
            break
    return found


def checked(model: type[Model], **fields: Any) -> Model:
    try:
        return model(**fields)
    except ValidationError as error:
        raise errors.InvalidData(errors.explain(error)) from None


class AnyRoute(RestClient):
    """Asks by path, whichever service its subclass is the client of."""

    async def ask(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        timeout: float = REQUEST_TIMEOUT,
        **query: Any,
    ) -> Any:
        return await self._request(method, path, body, query, timeout)

    async def page(self, kind: type[AnyPage], path: str, **query: Any) -> AnyPage:
        return kind.model_validate(await self.ask("GET", path, **query))

    async def listed(
        self, kind: type[Page[Item]], path: str, limit: int, **query: Any
    ) -> list[Item]:
        return await collect(partial(self.page, kind, path, **query), limit)


class Client(AnyRoute, ReviewClient):
    @asynccontextmanager
    async def download(
        self, path: str, **query: str
    ) -> AsyncIterator[tuple[AsyncIterator[bytes], int]]:
        """The body, and how many reviews or records the service expects it to hold."""
        has_begun = False
        try:
            async with self._response("GET", target_of(path, query), timeout=REPORT_TIMEOUT) as got:
                if got.status >= 300:
                    answer = Answer(got.status, got.headers, await got.read())
                    raise refusal_in(answer, self._address.netloc)
                has_begun = True
                yield got.content.iter_any(), int(got.headers.get("x-total-count", 0))
        except errors.Unavailable as error:
            if has_begun:
                raise errors.HandrailError(f"{error}, so the export is incomplete") from None
            raise
