"""Taking back a run's reviews, and its calls that have not started."""

import asyncio
import logging
from typing import Any

from handrail.errors import ConfigurationError, Erased, Stopped, Unavailable
from handrail.models import ExecutionStatus, Operation
from handrail.models.tools import CHAT
from handrail.runs.calls import ToolCalls
from handrail.runs.clients import Clients
from handrail.runs.endings import Rejected, is_final
from handrail.runs.timeline import Timeline, status_after
from handrail.runs.waits import Waits

log = logging.getLogger("handrail")

WITHDRAWN = "The agent withdrew it"
_STOPPED_SHORT = (ExecutionStatus.FAILED, ExecutionStatus.TERMINATED)


def is_on_purpose(error: BaseException) -> bool:
    """Whether someone ended the run: by a rejection, Ctrl-C or a cancellation."""
    if status_after(error) is not ExecutionStatus.TERMINATED:
        return False
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_on_purpose, error.exceptions))
    return not error.revise if isinstance(error, Rejected) else not isinstance(error, Exception)


def has_failed(error: BaseException) -> bool:
    """Whether the run stopped short. Being sent back is a request to go on, and does not count."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(has_failed, error.exceptions))
    is_sent_back = isinstance(error, Rejected) and error.revise
    return status_after(error) in _STOPPED_SHORT and not is_sent_back


def reason_for(error: BaseException) -> str:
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


class Withdrawal:
    def __init__(
        self, clients: Clients, timeline: Timeline, waits: Waits, calls: ToolCalls, seconds: float
    ) -> None:
        self._clients = clients
        self._timeline = timeline
        self._waits = waits
        self._calls = calls
        self._seconds = seconds

    async def of_opening(self, reason: str, with_found: bool) -> None:
        """What this opening made and, `with_found`, what else it waits for."""
        # A request that is under way may still make a review. A slow one must leave us time.
        await self._waits.settle(self._seconds / 2)
        opening = self._timeline.opening
        ids = set(self._waits.review_ids if with_found else ())
        ids |= {id for id, is_made in self._calls.unfinished.items() if is_made or with_found}
        cancelling = self._cancel(reason, opening=opening, node_exec_ids=sorted(ids))
        reviews = asyncio.create_task(cancelling)

        def is_ours(call: Operation) -> bool:
            return call.opening == opening or call.operation_id in ids

        async def withdraw_calls() -> None:
            if self._calls.has_called:
                # Reviews go first, or the runner would withdraw them, without our reason.
                await asyncio.wait([reviews], timeout=self._seconds / 8)
                await self._calls.withdraw(is_ours)

        for failure in await asyncio.gather(reviews, withdraw_calls(), return_exceptions=True):
            if failure:
                raise failure

    async def of_run(self, reason: str) -> None:
        """Everything, whichever opening made it."""
        await self._waits.settle(self._seconds / 2)
        was_waiting = bool(self._waits.review_ids)
        await self._cancel(reason)
        if was_waiting and not self._waits.review_ids:
            await self._timeline.show_run(ExecutionStatus.RUNNING)

        try:
            await asyncio.wait_for(self._calls.withdraw(), self._seconds / 4)
        except ConfigurationError:
            pass  # An agent with no address for the tool runner has made no call.
        except (Unavailable, TimeoutError):
            # An agent that calls no tools must not have to wait for a tool runner.
            if self._calls.has_called or await self.has_review(graph_id=CHAT):
                await self._calls.withdraw()
            else:
                log.warning("Run %r could not ask the tool runner for calls", self._timeline.run_id)

    async def has_review(self, **filters: str) -> bool:
        """Whether any of the run's reviews fits `filters`, whichever opening made it."""
        run = {"user_id": self._timeline.user_id, "graph_exec_id": self._timeline.run_id}
        return bool((await self._clients.reviews.history(**run, **filters, limit=1)).items)

    async def _cancel(self, reason: str, **which: Any) -> None:
        run_id, user_id = self._timeline.run_id, self._timeline.user_id
        ended = await self._clients.reviews.cancel_run(
            run_id, user_id=user_id, reason=reason, **which
        )
        self._waits.review_ids -= {review.node_exec_id for review in ended}
