"""Making and sending a long answer, a few at a time, and only while the caller stays."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Message, Send

from handrail import jsontext
from handrail_service.process.fairness import FairSemaphore
from handrail_service.web.bodies import disconnection

if TYPE_CHECKING:  # The gateway has no database, and need not load its libraries.
    from handrail_service.storage.pages import Page

SECONDS_TO_READ = 120.0
_BYTES_RENDERED_A_SECOND = 200e6

T = TypeVar("T")

_lists = FairSemaphore("lists", total=32, each=2)


async def send_list(request: Request, make: Callable[[], Awaitable[Response]], send: Send) -> None:
    """The permit is held until the answer is sent, so a slow reader delays only their own lists."""

    async def with_permit() -> tuple[Response, Callable[[float], None]]:
        charge = await held.enter_async_context(_lists.take())
        return await make(), charge

    async def paced(message: Message) -> None:
        try:
            async with asyncio.timeout(SECONDS_TO_READ):
                await send(message)
        except TimeoutError:
            raise ClientDisconnect from None
        cost = len(message.get("body", b"")) / _BYTES_RENDERED_A_SECOND
        if message.get("more_body"):
            await _lists.rest(cost)
        else:
            charge(cost)

    async with AsyncExitStack() as held:
        answer, charge = await _while_caller_stays(request, with_permit())
        await answer(request.scope, request.receive, paced)


async def pay_for(seconds: float) -> None:
    """Rest after using the processor for a part of a long answer, if the caller has used much."""
    await _lists.rest(seconds)


async def _while_caller_stays(request: Request, work: Awaitable[T]) -> T:
    """Give `work` up, and with it any query, if the caller hangs up."""
    try:
        async with asyncio.timeout(None) as patience:

            async def watch() -> None:
                await disconnection(request)
                patience.reschedule(0)

            watching = asyncio.create_task(watch())
            try:
                return await work
            finally:
                watching.cancel()
    except TimeoutError:
        if patience.expired():
            raise ClientDisconnect from None
        raise


def _as_json(model: BaseModel) -> bytes:
    # pydantic cannot write JSON that was left unparsed, as `msgspec.Raw`.
    return jsontext.dumps(model.model_dump())


def as_response(page: BaseModel) -> Response:
    return Response(_as_json(page), media_type="application/json")


async def as_array(
    pages: AsyncIterator["Page[T]"],
    show: Callable[[T], BaseModel],
    around: tuple[bytes, bytes] = (b"[", b"]"),
) -> Response:
    """One JSON array of all the pages, of which one at a time is in memory."""

    def items_of(page: "Page[T]") -> bytes:
        return b",".join(_as_json(show(item)) for item in page.items)

    async def parts(first: "Page[T]") -> AsyncIterator[bytes]:
        yield around[0] + items_of(first)
        async for page in pages:
            yield b"," + items_of(page) if page.items else b""
        yield around[1]

    first = await anext(pages)
    if first.next_cursor is None:
        return Response(items_of(first).join(around), media_type="application/json")
    return StreamingResponse(parts(first), media_type="application/json")
