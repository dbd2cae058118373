"""A run, for code that is not async."""

from collections.abc import Coroutine, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing
from typing import Any, Self, TypeVar, Unpack

from handrail.models import Review
from handrail.runs.approval import AsyncApproval, Ending
from handrail.runs.asking import QuestionOptions, ReviewOptions
from handrail.runs.base import BaseRun
from handrail.runs.loop import CallbackLoop, Loop, block_on, entered_on, loops
from handrail.runs.result import ToolResult
from handrail.runs.timeline import Step
from handrail.runs.withdrawal import WITHDRAWN

T = TypeVar("T")


class Approval:
    """`with` it gives the approved data, and reports how the block ended."""

    def __init__(self, approval: AsyncApproval, loop: Loop) -> None:
        self._approval = approval
        self._loop = loop

    @property
    def data(self) -> Any:
        return self._approval.data

    @property
    def review(self) -> Review:
        return self._approval.review

    def __enter__(self) -> Any:
        if self._approval.is_fresh:
            return self._approval.enter()
        return block_on(self._loop, self._approval.__aenter__())

    def __exit__(self, *ending: Any) -> None:
        block_on(self._loop, self._approval.__aexit__(*ending))

    def report(self, status: Ending, message: str | None = None) -> None:
        """Record the outcome in your own words, for the reviewer and the audit log."""
        block_on(self._loop, self._approval.report(status, message))


class Run(BaseRun):
    """`with` it publishes the run's events. Ctrl-C withdraws what it made or waits for."""

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._waits.call_back = stack.enter_context(closing(CallbackLoop())).call
            stack.enter_context(entered_on(loops.shared(), self._prepared.opened(self)))
            stack.enter_context(self._as_current())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *ending: Any) -> None:
        self._stack.__exit__(*ending)

    def step(
        self, name: str, inputs: Any = None, *, key: str | None = None
    ) -> AbstractContextManager[Step]:
        """Show a `with` block to watchers as a step. It runs again on every attempt."""
        attempt = self._attempt
        return entered_on(attempt.loop, attempt.timeline.step(name, inputs, key))

    def iterate(self, items: Iterable[T]) -> Iterator[T]:
        """Loop over an agent's stream in a generator, with this as the adapters' current run.

        A web framework resumes a generator in any thread, where another run or none is current.
        """
        remaining = iter(items)
        while True:
            with self._as_current():
                try:
                    item = next(remaining)
                except StopIteration:
                    return
            yield item

    def review(self, name: str, data: Any, **options: Unpack[ReviewOptions]) -> Approval:
        """Wait for a decision on `data`. Returns to one attempt only, and only if approved.

        Otherwise it raises `Rejected`, `Paused`, `Stopped` or `AlreadyUsed`.
        """
        approval = self._wait_for(self._attempt.reviews.review(name, data, options))
        return Approval(approval, self._prepared.loop)

    def ask(
        self,
        name: str,
        question: Any,
        schema: dict[str, Any] | None = None,
        **options: Unpack[QuestionOptions],
    ) -> Any:
        """Wait for a person's answer: text, or whatever fits the JSON Schema `schema`.

        Every attempt gets the same answer. With none, it raises `Rejected`, `Paused` or `Stopped`.
        """
        return self._wait_for(self._attempt.reviews.ask(name, question, schema, options))

    def call_tool(
        self, name: str, arguments: dict[str, Any], *, key: str | None = None, context: Any = None
    ) -> ToolResult:
        """Call one of the tool runner's tools, and wait for its result, through any review.

        The same `name` and `key` in the same run is the same call, which is dispatched once.
        To call a tool that is not read-only twice, give each call its own `key`.
        """
        return self._wait_for(self._attempt.tools.call(name, arguments, key, context))

    def withdraw(self, reason: str = WITHDRAWN) -> None:
        """Withdraw all the run's waiting reviews, and cancel its calls that have not started.

        That includes what other openings made, even with `keep_reviews`. Reviewers see `reason`.
        """
        self._wait_for(self._attempt.withdrawal.of_run(reason))

    def _wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return block_on(self._prepared.loop, work, self._prepared.opening_thread)
