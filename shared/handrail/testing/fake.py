"""Standing in for the services while a test runs."""

import asyncio
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, Self
from unittest.mock import patch

from anyio.from_thread import start_blocking_portal
from yarl import URL

from handrail import jsontext, rest
from handrail.errors import HandrailError
from handrail.models import Review, ReviewStatus
from handrail.runs.loop import Loop, await_on, block_on
from handrail.testing.calls import Call
from handrail.testing.reviews import ADDRESS
from handrail.testing.script import Move, ScriptError
from handrail.testing.services import Services
from handrail.tools import BaseTool

_SECONDS_FOR_TOOLS = 5.0
# An empty value also hides one in `.handrail/env`.
_SETTINGS = {
    "HANDRAIL_REVIEW_URL": ADDRESS,
    "HANDRAIL_TOOLS_URL": ADDRESS,
    "HANDRAIL_SERVICE_KEY": "fake",
    "HANDRAIL_KEY": "",
    "HANDRAIL_AMQP_URL": "",
}


class Script:
    """What happens to the reviews of one name. Each method returns it, so that moves chain.

    Moves are used in turn, and the last stands for any further review. One that is added while
    reviews wait decides them, and returns once their tools have run.
    """

    def __init__(self, add: Callable[[Move], None]) -> None:
        self._add = add

    def approve(self, edit: Any = None, message: str | None = None) -> Self:
        """Approve it, with `edit` in the place of the whole payload."""
        return self._then(Move("approve", jsontext.plain(edit), message))

    def reject(self, message: str | None = None, *, revise: bool = False) -> Self:
        """Reject it or, with `revise`, send it back for a change."""
        if revise and not (message and message.strip()):
            raise ScriptError("Sending back needs a `message` that says what to change")
        return self._then(Move("reject", None, message, revise))

    def answer(self, value: Any) -> Self:
        """Answer a question."""
        return self._then(Move("answer", jsontext.plain(value)))

    def wait(self) -> Self:
        """Leave it undecided, so that the run waits or pauses."""
        return self._then(Move("wait"))

    def _then(self, move: Move) -> Self:
        self._add(move)
        return self


class Fake:
    """Inside its `with` block, the SDK of this whole process talks to it and to no server.

    `tools` run in this process. One is reviewed if it has `requires_review`, or a script.
    """

    def __init__(self, tools: Iterable[BaseTool] = ()) -> None:
        self._services = Services(tools)
        self._loop: Loop | None = None
        self._failure: ScriptError | None = None

    def __enter__(self) -> Self:
        if rest.stand_in:
            raise HandrailError("Another Fake is open. A process can have one at a time.")
        with ExitStack() as stack:
            # A loop of its own, so that its tools end with it.
            portal = stack.enter_context(start_blocking_portal())
            self._loop = portal.call(asyncio.get_running_loop)
            stack.enter_context(patch.object(rest, "stand_in", self._answer))
            for name, value in _SETTINGS.items():
                _set_until_the_end(stack, name, value)
                _set_until_the_end(stack, f"{name}_FILE", "")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._stack.close()
        self._loop = None
        # A framework may have caught it, and shown it to the model.
        if self._failure and not isinstance(error, ScriptError):
            raise self._failure

    def on(self, name: str) -> Script:
        """The script for a tool, or a `run.review` or `run.ask`, by name; or one review's id."""
        return Script(lambda move: self._add(name, move))

    def connect(self, connection: str, access_token: str, *, user_id: str | None = None) -> None:
        """Connect an account for one user, or for all. Its tools get `access_token`."""
        self._services.toolbox.tokens[connection, user_id] = access_token

    @property
    def calls(self) -> list[Call]:
        """The calls that reached their tools, oldest first."""
        return list(self._services.calls.ran)

    @property
    def reviews(self) -> list[Review]:
        """Every review and question, oldest first, as it is now."""
        entries = list(self._services.reviews.entries.values())
        return [each.review.model_copy(update={"facts": each.facts}, deep=True) for each in entries]

    @property
    def events(self) -> list[dict[str, Any]]:
        """What the agent has published: its runs, steps and pieces of text."""
        return list(self._services.events)

    def _add(self, name: str, move: Move) -> None:
        if self._loop:
            block_on(self._loop, self._add_and_decide(name, move))
        else:
            self._services.moves.add(name, move)

    async def _add_and_decide(self, name: str, move: Move) -> None:
        moves, reviews, calls = self._services.moves, self._services.reviews, self._services.calls
        moves.add(name, move)
        already_running = set(calls.running)
        for review in reviews.matching(status=ReviewStatus.WAITING):
            if name in (review.node_id, review.node_exec_id):
                reviews.decide(reviews.entries[review.node_exec_id], moves.next_for(name))
        if started := calls.running - already_running:
            await asyncio.wait(started, timeout=_SECONDS_FOR_TOOLS)

    async def _answer(self, method: str, url: URL, content: bytes) -> rest.Answer:
        assert self._loop, "it stands in only while it is open"
        try:
            return await await_on(self._loop, self._services.answer(method, url, content))
        except ScriptError as failure:
            self._failure = self._failure or failure
            raise


def _set_until_the_end(stack: ExitStack, name: str, value: str) -> None:
    if name in os.environ:
        stack.callback(os.environ.update, {name: os.environ[name]})
    else:
        stack.callback(os.environ.pop, name, None)
    os.environ[name] = value
