"""One process's attempt at a run: its connections, and how it ends."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property
from typing import Any

from handrail.errors import ApiError, Erased, HandrailError, Stopped
from handrail.models import ExecutionStatus
from handrail.review import ReviewClient
from handrail.runs.asking import Reviews
from handrail.runs.calls import ToolCalls, ToolResult
from handrail.runs.endings import in_resume_handler, is_final
from handrail.runs.limits import Limits
from handrail.runs.publisher import RunPublisher
from handrail.runs.questions import QuestionOptions, answer_to
from handrail.runs.timeline import HasOutput, Timeline, status_after
from handrail.runs.waits import Waits
from handrail.tools import ToolsClient

log = logging.getLogger("handrail")

_STOPPED_SHORT = (ExecutionStatus.FAILED, ExecutionStatus.TERMINATED)


def _reason_for(error: BaseException) -> str:
    """For reviewers. An exception's text may hold a secret."""
    if status_after(error) is ExecutionStatus.FAILED:
        return f"The run failed with {type(error).__name__}"
    if isinstance(error, Stopped):
        return "The run was ended by a stop"
    if isinstance(error, Erased):
        return "The run stopped because another of its reviews was erased"
    if is_final(error):
        return "The run stopped because another of its reviews was not approved"
    return "The run was interrupted"


class Attempt:
    loop: asyncio.AbstractEventLoop
    opening_thread: int

    def __init__(
        self,
        timeline: Timeline,
        waits: Waits,
        groups: list[str],
        pause_after: float | None,
        resume_queue: str | None,
        keep_reviews: bool,
        turn: str | int | None,
    ) -> None:
        self.timeline = timeline
        self.pause_after = pause_after
        self.turn = turn
        self.new_calls: Counter[str] = Counter()
        """The ids of calls that a model has just asked for, as against those of a saved turn."""
        self.is_open = False
        self._keep_reviews = keep_reviews
        self._in_resume_handler = in_resume_handler.get()
        self._groups = groups
        self._resume_queue = resume_queue
        self._limits = Limits.from_environment()
        self._waits = waits
        self._clients = AsyncExitStack()

    # Made on first use, so that a run needs the address only of the services that it uses.
    @cached_property
    def _review_client(self) -> ReviewClient:
        client = ReviewClient(retry_for=self._limits.outage_seconds)
        self._clients.push_async_exit(client)
        return client

    @cached_property
    def reviews(self) -> Reviews:
        return Reviews(
            self._review_client, self.timeline, self._waits, self._limits, self._resume_queue
        )

    @cached_property
    def tools(self) -> ToolCalls:
        client = ToolsClient(retry_for=self._limits.outage_seconds)
        self._clients.push_async_exit(client)
        return ToolCalls(
            client,
            lambda: self._review_client,
            self.timeline,
            self._waits,
            self._groups,
            self._resume_queue,
        )

    async def ask(
        self, name: str, question: Any, schema: dict[str, Any] | None, options: QuestionOptions
    ) -> Any:
        return await answer_to(
            self.reviews, self.timeline, name, question, schema, options, self.pause_after
        )

    async def call_tool(
        self, name: str, arguments: dict[str, Any], key: str | None, context: Any
    ) -> ToolResult:
        call_id = self.timeline.id_for("call", name, key)
        return await self.tools.call(name, arguments, call_id, self.pause_after, context)

    @asynccontextmanager
    async def opened(self, run: HasOutput) -> AsyncIterator[None]:
        if hasattr(self, "loop"):
            raise HandrailError("A run object is opened once. Make another with the same run_id.")
        self.loop = asyncio.get_running_loop()
        self.timeline.publisher = RunPublisher(retry_for=self._limits.outage_seconds)
        async with self._clients:
            self._clients.push_async_callback(self._waits.abandon)
            await self.timeline.show_run(ExecutionStatus.RUNNING)
            self.is_open = True
            try:
                yield
            except BaseException as error:
                self.is_open = False
                await self._end_early(run, error)
                raise
            self.is_open = False
            await self._show_end(run, None)

    async def _end_early(self, run: HasOutput, error: BaseException) -> None:
        """Nothing here may hide `error`, or keep Ctrl-C waiting for long."""
        seconds = self._limits.cleanup_seconds
        will_be_retried = self._in_resume_handler and not is_final(error)
        if status_after(error) in _STOPPED_SHORT and not (self._keep_reviews or will_be_retried):
            try:
                await asyncio.wait_for(self._withdraw(_reason_for(error)), seconds)
            except (HandrailError, TimeoutError) as failure:
                log.error("Run %r may still have reviews: %r", self.timeline.run_id, failure)
        try:
            async with asyncio.timeout(seconds):
                await self._show_end(run, error)
        except (HandrailError, TimeoutError) as failure:
            log.error("Run %r could not send its last events: %r", self.timeline.run_id, failure)

    async def _withdraw(self, reason: str) -> None:
        # A slow tool's answer must leave time for the rest.
        await self._waits.settle(self._limits.cleanup_seconds / 2)
        try:
            if "tools" in vars(self):
                # First if possible, as the runner would withdraw its reviews without our reason.
                with suppress(HandrailError, TimeoutError):
                    seconds = self._limits.cleanup_seconds / 8
                    await asyncio.wait_for(self._withdraw_reviews(reason), seconds)
                await self.tools.withdraw()
        finally:
            await self._withdraw_reviews(reason)

    async def _withdraw_reviews(self, reason: str) -> None:
        """Also what earlier attempts asked for, of which this one knows nothing."""
        run_id, user_id = self.timeline.run_id, self.timeline.user_id
        try:
            await self._review_client.cancel_run(run_id, user_id=user_id, reason=reason)
        except ApiError as refusal:
            if refusal.status != 422:
                raise
            # A replica of the first release takes no reason.
            await self._review_client.cancel_run(run_id, user_id=user_id)

    async def _show_end(self, run: HasOutput, error: BaseException | None) -> None:
        status = status_after(error)
        if status is ExecutionStatus.COMPLETED and self._waits.review_ids:
            status = ExecutionStatus.REVIEW
        async with self.timeline.publisher:
            for step in list(self.timeline.open_steps.values()):
                await self.timeline.show_step(step, status, error)
            await self.timeline.show_run(status, run.output, error)
