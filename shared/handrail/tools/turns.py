"""Telling a model's turns apart where it uses one id again, for `run_tool_calls`."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from handrail import jsontext
from handrail.errors import ApiError
from handrail.models import Operation, StreamToolOutputAvailable
from handrail.models.base import is_id
from handrail.tools import replies
from handrail.tools.model_calls import (
    ModelCall,
    as_repeat,
    checked_arguments,
    derived_id,
    distinct_ids,
    refused,
    result_or_refusal,
)

_Result = StreamToolOutputAvailable
_MAX_REMEMBERED_CALLS = 10_000

FirstUses = dict[tuple[str | None, str, str], str | None]
"""For a user, session and call id: the id of the message that a client first sent it for."""


@dataclass(frozen=True)
class Turn:
    """The calls of one message. A call keeps the model's id unless an earlier call has it."""

    send: Callable[[ModelCall], Awaitable[_Result]]
    find: Callable[[str], Awaitable[Operation | None]]
    first_uses: FirstUses
    user_id: str | None
    session_id: str
    name: str | int | None
    """What the caller calls this turn."""
    message_id: str | None
    """What the provider calls it."""

    async def run(self, calls: list[ModelCall], unfit_ending: str | None) -> list[_Result]:
        """Run `calls` side by side. A failure is raised only once all have ended."""
        if unfit_ending:
            return [refused(call, replies.refusal(unfit_ending), self.session_id) for call in calls]
        tasks: list[Awaitable[_Result]] = []
        ids = distinct_ids(calls)
        for call, call_id in zip(calls, ids, strict=True):
            if call_id is None:
                tasks.append(tasks[calls.index(call)])
            else:
                sending = self._run(replace(call, id=call_id))
                tasks.append(result_or_refusal(call, sending, self.session_id))
        answers = []
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        for outcome, call_id in zip(outcomes, ids, strict=True):
            if isinstance(outcome, BaseException):
                raise outcome
            answers.append(as_repeat(outcome) if call_id is None else outcome)
        return answers

    async def _run(self, call: ModelCall) -> _Result:
        call = replace(call, arguments=checked_arguments(call.arguments))
        if self.name is not None:
            return await self.send(replace(call, id=derived_id(call.id, self.name)))
        call = replace(call, id=call.id if is_id(call.id) else derived_id(call.id))
        earlier = await self._earlier(call)
        try:
            return await self._run_after(earlier, call)
        except ApiError as refusal:
            if refusal.code != "call_changed":
                raise
            # If another client made the unfinished call, this may be that call with altered
            # arguments, and under a new id both would run.
            if earlier and not earlier.status.is_final and self._key(call) not in self.first_uses:
                raise
        other = derived_id(call.id, call.name, jsontext.digest(jsontext.plain(call.arguments)))
        call = replace(call, id=other)
        return await self._run_after(await self._earlier(call), call)

    async def _earlier(self, call: ModelCall) -> Operation | None:
        try:
            return await self.find(call.id)
        except ApiError as refusal:
            # An anonymous caller has no stored calls. For any other, the call itself is refused.
            if refusal.status != 401:
                raise
            return None

    async def _run_after(self, earlier: Operation | None, call: ModelCall) -> _Result:
        if earlier is None:
            if len(self.first_uses) >= _MAX_REMEMBERED_CALLS:
                del self.first_uses[next(iter(self.first_uses))]
            self.first_uses[self._key(call)] = self.message_id
            return await self.send(call)
        # This runs nothing twice, and is refused if the earlier call had other arguments.
        result = await self.send(call)
        if earlier.tool_name != call.name:  # A read, whose id is not checked as it is not stored.
            return result
        first_message = self.first_uses.get(self._key(call))
        if self.message_id is None:
            return as_repeat(result)
        if first_message == self.message_id:
            return result
        own = replace(call, id=derived_id(call.id, "message", self.message_id))
        if first_message or await self._earlier(own):
            return await self.send(own)
        return as_repeat(result)

    def _key(self, call: ModelCall) -> tuple[str | None, str, str]:
        return self.user_id, self.session_id, call.id
