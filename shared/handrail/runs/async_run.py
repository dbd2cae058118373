"""A run, for async code."""

from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any, Self, Unpack

import anyio

from handrail.runs.approval import AsyncApproval
from handrail.runs.asking import QuestionOptions, ReviewOptions
from handrail.runs.base import BaseRun
from handrail.runs.result import ToolResult
from handrail.runs.timeline import Step
from handrail.runs.withdrawal import WITHDRAWN


class AsyncRun(BaseRun):
    """`Run` for `async with`. Cancelling its task withdraws what it made or waits for."""

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._prepared.opened(self))
            stack.enter_context(self._as_current())
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *ending: Any) -> None:
        # Under AnyIO, as in Starlette, a cancellation would otherwise cut off the withdrawal too.
        with anyio.CancelScope(shield=ending[0] is not None):
            await self._stack.__aexit__(*ending)

    def step(
        self, name: str, inputs: Any = None, *, key: str | None = None
    ) -> AbstractAsyncContextManager[Step]:
        """As `Run.step`."""
        return self._attempt.timeline.step(name, inputs, key)

    async def review(self, name: str, data: Any, **options: Unpack[ReviewOptions]) -> AsyncApproval:
        """As `Run.review`: `async with await run.review(...) as approved`."""
        return await self._attempt.reviews.review(name, data, options)

    async def ask(
        self,
        name: str,
        question: Any,
        schema: dict[str, Any] | None = None,
        **options: Unpack[QuestionOptions],
    ) -> Any:
        """As `Run.ask`."""
        return await self._attempt.reviews.ask(name, question, schema, options)

    async def call_tool(
        self, name: str, arguments: dict[str, Any], *, key: str | None = None, context: Any = None
    ) -> ToolResult:
        """As `Run.call_tool`."""
        return await self._attempt.tools.call(name, arguments, key, context)

    async def withdraw(self, reason: str = WITHDRAWN) -> None:
        """As `Run.withdraw`."""
        await self._attempt.withdrawal.of_run(reason)
