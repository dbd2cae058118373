"""Event loops on threads of their own, for code that is not async."""

import asyncio
import inspect
import os
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from typing import Any, TypeVar

from handrail.errors import HandrailError

T = TypeVar("T")
Loop = asyncio.AbstractEventLoop

_SECONDS_BETWEEN_LOOKS = 0.25
_MAX_SPARE_LOOPS = 32
_SECONDS_FOR_A_FORK = 5.0


class _Loops:
    def __init__(self) -> None:
        self.inherited: list[Loop] = []
        """Those of the process that forked this one, which has none of their threads."""
        self._lock = threading.Lock()
        self._shared: Loop | None = None
        self._spare: list[Loop] = []
        self._forking = threading.local()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._hold_still, after_in_parent=self._go_on, after_in_child=self._forget
            )

    def shared(self) -> Loop:
        """The loop of every sync run in this process, which lasts as long as that does."""
        with self._lock:
            self._shared = self._shared or _started()
            return self._shared

    def lend(self) -> Loop:
        with self._lock:
            return self._spare.pop() if self._spare else _started()

    async def take_back(self) -> None:
        """Cancel a lent loop's tasks, and keep the loop for reuse. It runs on that loop."""
        loop = asyncio.get_running_loop()
        left = asyncio.all_tasks() - {asyncio.current_task()}
        await asyncio.gather(*(task for task in left if task.cancel()), return_exceptions=True)
        with self._lock:
            if len(self._spare) < _MAX_SPARE_LOOPS:
                self._spare.append(loop)
                return
        await loop.shutdown_asyncgens()
        loop.stop()

    def _hold_still(self) -> None:
        """A lock that the shared loop held at a fork, as for an import, would hang the child."""
        is_still, is_over = threading.Event(), threading.Event()
        self._forking.is_over = is_over

        def hold() -> None:
            is_still.set()
            is_over.wait(_SECONDS_FOR_A_FORK)

        if self._shared and not _is_running_here(self._shared):
            self._shared.call_soon_threadsafe(hold)
            is_still.wait(_SECONDS_FOR_A_FORK)

    def _go_on(self) -> None:
        self._forking.is_over.set()

    def _forget(self) -> None:
        self.inherited += filter(None, [self._shared, *self._spare])
        self._lock, self._shared, self._spare = threading.Lock(), None, []


loops = _Loops()


def _started() -> Loop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=_run_until_stopped, args=[loop], name="handrail", daemon=True).start()
    return loop


def _run_until_stopped(loop: Loop) -> None:
    while not loop.is_closed():
        # If one run's `on_wait` raises these, they reach that run, and must not end the others.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
            loop.close()


async def call(callback: Callable[[T], object], argument: T) -> None:
    if inspect.isawaitable(told := callback(argument)):
        await told


class CallbackLoop:
    """Where a sync run calls its program back, so that a call that blocks holds up no other run."""

    _loop: Loop | None = None

    async def call(self, callback: Callable[[T], object], argument: T) -> None:
        self._loop = self._loop or loops.lend()
        await await_on(self._loop, call(callback, argument))

    def close(self) -> None:
        """Tasks that the callbacks have left are cancelled."""
        if self._loop:
            asyncio.run_coroutine_threadsafe(loops.take_back(), self._loop)


def block_on(loop: Loop, work: Coroutine[Any, Any, T], for_thread: int | None = None) -> T:
    """Run `work` on `loop` from another thread. Ctrl-C cancels it, here or in `for_thread`."""
    if _is_running_here(loop):
        work.close()
        raise HandrailError("A sync call would block this AsyncRun. Await it, or use handrail.Run.")
    future = _submit(loop, work)
    try:
        in_a_pool = for_thread != threading.get_ident()
        while for_thread and in_a_pool and not wait([future], _SECONDS_BETWEEN_LOOKS).done:
            if _is_interrupted(for_thread):
                raise KeyboardInterrupt
        return future.result()
    finally:
        future.cancel()


def _submit(loop: Loop, work: Coroutine[Any, Any, T]) -> Future[T]:
    if loop in loops.inherited:
        work.close()
        raise HandrailError(
            "This run was opened before the process forked. Open another here, with its run_id."
        )
    return asyncio.run_coroutine_threadsafe(work, loop)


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
    return await asyncio.wrap_future(_submit(loop, work))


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
