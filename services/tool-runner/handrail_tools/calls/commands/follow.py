"""Making a call and following it, for the routes that report while they wait."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from typing import Any

from handrail.errors import ApiError, Unavailable
from handrail.models import Operation, Progress, ToolCall
from handrail_service.identity.agents import agent_for
from handrail_service.identity.callers import Caller
from handrail_service.process.background import Alarm
from handrail_tools.calls.answers import Answer, result_so_far
from handrail_tools.calls.commands.call import Calls
from handrail_tools.calls.commands.deliver import HasLeft, deliver
from handrail_tools.calls.commands.read import Watcher, get
from handrail_tools.calls.opening import Join
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.operations.views import shown
from handrail_tools.reviews.commands.marks import Marker
from handrail_tools.settings import ToolsSettings

# A reader that falls behind loses the oldest updates, never the result.
MAX_UNREAD_UPDATES = 100

Update = Operation | Progress
UpdateListener = Callable[[Update], None]


@dataclass
class Follower:
    calls: Calls
    store: OperationStore
    watcher: Watcher
    marker: Marker
    settings: ToolsSettings

    async def follow(
        self,
        caller: Caller,
        call: ToolCall,
        address: str,
        seconds: float,
        on_update: UpdateListener = lambda _: None,
        *,
        join: Join | None = None,
        has_left: HasLeft | None = None,
    ) -> Answer:
        """Make a call, and follow it for `seconds` if it awaits review or is long-running.

        The answer is unfinished if time ran out. Give `has_left`, unless this is cancelled when
        the caller leaves.
        """
        async with caller.while_valid():
            answer = await self.calls.call(caller, call, address, join, on_update)
            if (first := answer.operation) and not first.status.is_final:
                # The call is safely stored, and an error now would hide its id from the caller.
                with suppress(ApiError, Unavailable):
                    async with aclosing(self._versions(caller, first, seconds)) as versions:
                        async for operation in versions:
                            answer = self._brought_up_to(operation, answer, first)
                            on_update(operation)
        await self.hand_over(caller, call, answer, has_left)
        return answer

    async def hand_over(
        self, caller: Caller, call: ToolCall, answer: Answer, has_left: HasLeft | None
    ) -> None:
        """Call it before answering: a repeat or a join may be given another run's result."""
        if answer.operation:
            agent = agent_for(caller.key, call.agent)
            await self.marker.mark_collector(answer.operation, agent, call.session_id)
        await deliver(self.store, answer.tells_of, has_left)

    async def _versions(
        self, caller: Caller, first: Operation, seconds: float
    ) -> AsyncGenerator[Operation]:
        present = await get(self.store, caller, first.operation_id)
        yield shown(present)
        async with aclosing(self.watcher.changes(present, seconds)) as later:
            async for operation in later:
                yield shown(operation)

    def _brought_up_to(self, operation: Operation, answer: Answer, first: Operation) -> Answer:
        if operation.status is not first.status:
            answer = replace(answer, result=result_so_far(self.settings, operation))
        return replace(answer, operation=operation)


class FollowedCall:
    """Runs `follow` as the task `answer`, and keeps its updates until they are read."""

    def __init__(self, follow: Callable[[UpdateListener], Coroutine[Any, Any, Answer]]) -> None:
        self._unread: deque[Update] = deque(maxlen=MAX_UNREAD_UPDATES)
        self._news = Alarm()
        self.answer = asyncio.create_task(follow(self._note))
        self.answer.add_done_callback(lambda _: self._news.ring())

    async def wait_for_news(self, seconds: float) -> None:
        await self._news.wait(seconds)

    async def updates(self, tick: float) -> AsyncIterator[Update | None]:
        """Each update until the call ends, and None after every `tick` seconds without one."""
        while self._unread or not self.answer.done():
            if self._unread:
                yield self._unread.popleft()
            elif not await self._news.wait(tick):
                yield None

    def _note(self, update: Update) -> None:
        self._unread.append(update)
        self._news.ring()
