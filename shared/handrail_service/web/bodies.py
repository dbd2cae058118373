"""Reading a request's body, within limits of size and time."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from starlette.requests import Request

from handrail.errors import ApiError
from handrail.models.agents import KEY_PATTERN
from handrail_service.process.fairness import LIGHT_BYTES, FairSemaphore, off_the_loop

SECONDS_TO_SEND_A_BODY = 120.0

T = TypeVar("T")

_large_bodies = FairSemaphore("large request bodies", total=16, each=4)


async def read_body(request: Request, limit: int, parse: Callable[[bytes], T]) -> T:
    """Read and parse a body. A large one waits for a permit before it is held in memory."""
    too_large = ApiError(413, "body_too_large", f"The request body is over {limit} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body, chunks = bytearray(), request.stream()
    if await _read_rest(chunks, body, min(limit, LIGHT_BYTES)):
        return parse(_without_own_key(request, body))
    async with _large_bodies.take():
        if not await _read_rest(chunks, body, limit):
            raise too_large
        return await off_the_loop(len(body), lambda: parse(_without_own_key(request, body)))


async def _read_rest(chunks: AsyncIterator[bytes], body: bytearray, most: int) -> bool:
    """Add `chunks` to `body`. Stop and return False once it holds over `most` bytes."""
    try:
        async with asyncio.timeout(SECONDS_TO_SEND_A_BODY):
            while len(body) <= most and (chunk := await anext(chunks, None)) is not None:
                body += chunk
    except TimeoutError:
        detail = f"The request body took over {SECONDS_TO_SEND_A_BODY:g} s to arrive"
        raise ApiError(408, "body_too_slow", detail) from None
    return len(body) <= most


def _without_own_key(request: Request, body: bytearray) -> bytes:
    """A body is stored, and shown to people. A careless agent must not put its key there."""
    key = KEY_PATTERN.fullmatch(request.headers.get("authorization", "").partition(" ")[2].strip())
    if key and key[0].encode() in body:
        problem = "It holds the caller's own key, which must not be stored"
        raise ApiError(422, "invalid_request", [{"type": "key", "loc": ["body"], "msg": problem}])
    return bytes(body).removeprefix(BOM_UTF8)  # As in a file that Windows saved and curl sent.


async def disconnection(request: Request) -> None:
    """Returns when the caller has gone. The body must have been read, or not be wanted."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
