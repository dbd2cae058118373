"""Resuming runs from a queue, for executors that would rather exit than wait."""

import asyncio
import signal
import threading
from collections.abc import Callable
from contextlib import suppress

from handrail import environment
from handrail.models import ResumeMessage
from handrail.models.base import check_queue_name, checked_id
from handrail.runs.resumes.from_broker import FromBroker
from handrail.runs.resumes.handling import Handling
from handrail.runs.resumes.over_http import OverHttp


class ResumeWorker:
    """Calls `handler`, sync or async, at least once for each message on the resume queue.

    A message is acknowledged only after the handler returns, or raises `Paused`, `Rejected`,
    `AlreadyUsed` or `Erased`, which trying again could not change. Any other brings it back.
    So does `Stopped`, as the approval can be used once the stop is lifted.

    Messages come from the review service, or from the broker if `HANDRAIL_AMQP_URL` is set.
    """

    def __init__(self, queue: str, handler: Callable[[ResumeMessage], object]) -> None:
        self._queue = checked_id("The resume queue", queue, check_queue_name)
        self._handling = Handling(handler)

    def run(self) -> None:
        """Serve until Ctrl-C or SIGTERM."""
        with suppress(KeyboardInterrupt, asyncio.CancelledError):
            asyncio.run(self._serve_until_terminated())

    async def serve(self) -> None:
        """Serve until cancelled, through any outage. It raises if its key is refused."""
        if urls := environment.read().get("HANDRAIL_AMQP_URL"):
            await FromBroker(self._queue, self._handling, environment.split_list(urls)).serve()
        else:
            await OverHttp(self._queue, self._handling).serve()

    async def _serve_until_terminated(self) -> None:
        serving = asyncio.create_task(self.serve())
        if threading.current_thread() is threading.main_thread():
            with suppress(NotImplementedError):  # Windows has no SIGTERM to catch.
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
        await serving
