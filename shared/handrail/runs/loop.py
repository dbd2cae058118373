"""An event loop on a thread of its own, for code that is not async."""

import asyncio
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Any, TypeVar

from handrail.errors import HandrailError

T = TypeVar("T")
Loop = asyncio.AbstractEventLoop


@contextmanager
def background_loop() -> Iterator[Loop]:
    started: Future[tuple[Loop, asyncio.Event]] = Future()

    async def serve() -> None:
        stop = asyncio.Event()
        started.set_result((asyncio.get_running_loop(), stop))
        await stop.wait()

    thread = threading.Thread(target=lambda: asyncio.run(serve()), name="handrail", daemon=True)
    thread.start()
    loop, stop = started.result()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()


def block_on(loop: Loop, work: Coroutine[Any, Any, T]) -> T:
    """Run `work` on `loop` from another thread. Ctrl-C cancels it."""
    if asyncio._get_running_loop() is loop:
        work.close()
        raise HandrailError("A sync call would block this AsyncRun. Await it, or use handrail.Run.")
    future = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        return future.result()
    finally:
        future.cancel()


async def await_on(loop: Loop, work: Coroutine[Any, Any, T]) -> T:
    """Run `work` on `loop` from any loop."""
    if loop is asyncio.get_running_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


@contextmanager
def entered_on(loop: Loop, manager: AbstractAsyncContextManager[T]) -> Iterator[T]:
    """`with` for an async context manager that lives on `loop`, and swallows no exception."""
    value = block_on(loop, manager.__aenter__())
    try:
        yield value
    except BaseException as error:
        block_on(loop, manager.__aexit__(type(error), error, error.__traceback__))
        raise
    block_on(loop, manager.__aexit__(None, None, None))
