"""One event loop on a thread of its own, for code that is not async."""

import asyncio
import os
import sys
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import wait
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from typing import Any, TypeVar

from handrail.errors import HandrailError

T = TypeVar("T")
Loop = asyncio.AbstractEventLoop

_SECONDS_BETWEEN_LOOKS = 0.25


class _SharedLoop:
    _loop: Loop | None

    def __init__(self) -> None:
        self._forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)  # A child has none of our threads.

    def __call__(self) -> Loop:
        """The loop of every sync run in this process, which lasts as long as that does."""
        with self._lock:
            if self._loop is None:
                loop = asyncio.new_event_loop()
                threading.Thread(
                    target=_keep_running, args=[loop], name="handrail", daemon=True
                ).start()
                self._loop = loop
            return self._loop

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._loop = None


shared_loop = _SharedLoop()


def _keep_running(loop: Loop) -> None:
    while True:
        # If one run's `on_wait` raises these, they reach that run, and must not end the others.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def block_on(loop: Loop, work: Coroutine[Any, Any, T], for_thread: int | None = None) -> T:
    """Run `work` on `loop` from another thread. Ctrl-C cancels it, here or in `for_thread`."""
    if _is_running_here(loop):
        work.close()
        raise HandrailError("A sync call would block this AsyncRun. Await it, or use handrail.Run.")
    future = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        in_a_pool = for_thread != threading.get_ident()
        while for_thread and in_a_pool and not wait([future], _SECONDS_BETWEEN_LOOKS).done:
            if _is_interrupted(for_thread):
                raise KeyboardInterrupt
        return future.result()
    finally:
        future.cancel()


def _is_running_here(loop: Loop) -> bool:
    try:
        return asyncio.get_running_loop() is loop
    except RuntimeError:
        return False


def _is_interrupted(thread: int) -> bool:
    """Ctrl-C reaches one thread, which then joins its pool (LangGraph's, say) before unwinding.

    A pool thread that waits for a person must notice, or neither would ever end.
    """
    # Python documents this function, and has no other that sees into another thread. A SIGINT
    # handler of ours would turn off `asyncio.run`'s, and could not tell when Ctrl-C was caught.
    handling: object = sys._current_exceptions().get(thread)
    # Python 3.11 gives an `exc_info` tuple.
    return isinstance(handling[1] if isinstance(handling, tuple) else handling, KeyboardInterrupt)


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
