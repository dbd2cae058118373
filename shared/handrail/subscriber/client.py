"""The subscriber, which keeps a cursor for each channel and resumes from it."""

import asyncio
import inspect
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, Self

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidURI, WebSocketException

from handrail import environment, loopback
from handrail.backoff import backoff
from handrail.errors import (
    ApiError,
    ConfigurationError,
    HandrailError,
    Unavailable,
    describe,
)
from handrail.models.base import checked_id
from handrail.models.socket import WSMethod, WSPush, WSReply
from handrail.subscriber.link import Link, Token, fetch_token
from handrail.subscriber.text import RunText, TextSoFar

_REFUSALS = {4001: "missing_token", 4002: "missing_subject", 4003: "invalid_token"}
_METHODS = {
    "graph_exec_id": WSMethod.SUBSCRIBE_GRAPH_EXEC,
    "graph_id": WSMethod.SUBSCRIBE_GRAPH_EXECS,
}
_Key = tuple[str, str]
OnText = Callable[[str, TextSoFar], object]

log = logging.getLogger("handrail")


@dataclass(frozen=True)
class Gap:
    """Events of a channel may have been missed, so refetch. None stands for notifications."""

    channel: str | None


@dataclass
class _Place:
    cursor: str
    answer: asyncio.Future[None] | None = None
    label: str | None = None
    on_text: OnText | None = None
    text: RunText = field(default_factory=RunText)


class Subscriber:
    """Yields each push once and in order, across lost connections, or else a `Gap`.

        async with Subscriber(token) as subscriber:
            await subscriber.subscribe_run("run-1", since="start")
            async for item in subscriber: ...

    `token` may be a function, which is asked again before its token expires. `since` is for
    notifications, which always arrive. Entering and subscribing wait `timeout` seconds for the
    gateway; after that it reconnects for as long as it takes. With `max_queued` items unread, it
    stops reading.
    """

    def __init__(
        self,
        token: Token,
        url: str | None = None,
        *,
        since: str = "now",
        timeout: float = 30,
        heartbeat: float = 25,
        max_queued: int = 1000,
    ) -> None:
        self._token = token
        self._url = (url or environment.require("HANDRAIL_GATEWAY_URL")).strip()
        self._timeout = timeout
        self._heartbeat = heartbeat
        self._max_queued = max_queued
        self._notifications = _Place(since)
        self._places: dict[_Key, _Place] = {}
        # The places that this connection has confirmed, by the label that their pushes carry.
        self._live: dict[str | None, _Place] = {}
        self._link: Link | None = None
        self._items: deque[WSPush | Gap] = deque()
        self._changed = asyncio.Event()
        self._waiting_callers = 0
        self._failures = self._refusals = 0
        self._trouble = "no answer"

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._stay_connected())
        self._task.add_done_callback(lambda _: self._changed.set())
        try:
            await self._answer_for(self._notifications)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._task.cancel()
        await asyncio.gather(self._task, return_exceptions=True)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> WSPush | Gap:
        while not self._items:
            if self._task.cancelled():
                raise StopAsyncIteration
            if self._task.done():
                self._task.result()
            await self._until_changed()
        self._changed.set()
        return self._items.popleft()

    async def subscribe_run(
        self, graph_exec_id: str, *, since: str = "now", on_text: OnText | None = None
    ) -> None:
        """Receive a run's events and its nodes', from `now`, `start`, or a push's cursor.

        `on_text(step_id, text_so_far)`, which may be async, is called as each step writes.
        """
        await self._subscribe(("graph_exec_id", graph_exec_id), since, on_text)

    async def subscribe_graph(self, graph_id: str, *, since: str = "now") -> None:
        """Receive the run events of all a graph's runs."""
        await self._subscribe(("graph_id", graph_id), since)

    async def unsubscribe_run(self, graph_exec_id: str) -> None:
        await self._unsubscribe(("graph_exec_id", graph_exec_id))

    async def unsubscribe_graph(self, graph_id: str) -> None:
        await self._unsubscribe(("graph_id", graph_id))

    async def _subscribe(self, key: _Key, since: str, on_text: OnText | None = None) -> None:
        checked_id(*key)
        if key in self._places:
            if on_text and on_text != self._places[key].on_text:
                raise HandrailError(f"Already subscribed to {key[1]}, without this on_text")
            return
        answer = asyncio.get_running_loop().create_future()
        place = self._places[key] = _Place(since, answer, on_text=on_text)
        try:
            if self._link:
                await self._join(self._link, key, place)
            await self._answer_for(place)
        except BaseException:
            await self._unsubscribe(key)
            raise

    async def _unsubscribe(self, key: _Key) -> None:
        if place := self._places.pop(key, None):
            if place.label:
                self._live.pop(place.label, None)
            if self._link:
                await self._link.ask(WSMethod.UNSUBSCRIBE, dict([key]))

    async def _answer_for(self, place: _Place) -> None:
        answer = place.answer = place.answer or asyncio.get_running_loop().create_future()
        # The answer may be behind more events than the queue takes.
        self._waiting_callers += 1
        self._changed.set()
        try:
            done, _ = await asyncio.wait(
                [answer, self._task], timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            self._waiting_callers -= 1
        if not done:
            raise Unavailable("The gateway", self._trouble)
        (answer if answer.done() else self._task).result()

    async def _until_changed(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    async def _stay_connected(self) -> None:
        proxy: Literal[True] | None = None if loopback.is_loopback(self._url) else True
        while True:
            token = await fetch_token(self._token)
            try:
                async with connect(
                    self._url, proxy=proxy, max_size=None, close_timeout=1
                ) as connection:
                    await self._converse(Link(connection), token)
            except InvalidURI:
                raise ConfigurationError(
                    "The gateway's URL, HANDRAIL_GATEWAY_URL, must be like ws://host/ws"
                ) from None
            except (OSError, WebSocketException) as error:
                self._trouble = describe(error)
                close = error.rcvd if isinstance(error, ConnectionClosed) else None
                if close and close.code in _REFUSALS:
                    self._refusals += 1
                    if isinstance(self._token, str) or self._refusals >= 3:
                        raise ApiError(401, _REFUSALS[close.code], close.reason) from None
            self._failures += 1
            await asyncio.sleep(backoff(self._failures, 0.25, 10))

    async def _converse(self, link: Link, token: str) -> None:
        data = {"token": token, "since": self._notifications.cursor}
        await link.ask(WSMethod.AUTHENTICATE, data, partial(self._resume, self._notifications))
        await link.receive()
        self._refusals = 0
        self._link = link
        chores = [
            asyncio.create_task(self._rejoin(link, dict(self._places))),
            asyncio.create_task(link.keep_asking_for_cursor(self._heartbeat, self._advance)),
            asyncio.create_task(link.keep_renewing(self._token, token)),
        ]
        try:
            while True:
                push = await link.receive()
                if push and (place := self._live.get(push.channel)):
                    place.cursor = push.cursor
                    await _tell_text(place, push)
                    if push.method != WSMethod.TEXT_DELTA:
                        self._put(push)
                while len(self._items) >= self._max_queued and not self._waiting_callers:
                    await self._until_changed()
        finally:
            self._link = None
            self._live.clear()
            for chore in chores:
                chore.cancel()
            # If renewing failed, the token expires, and the next connection meets that error.
            await asyncio.gather(*chores, return_exceptions=True)

    async def _rejoin(self, link: Link, places: dict[_Key, _Place]) -> None:
        for key, place in places.items():
            if self._places.get(key) is place:
                await self._join(link, key, place)

    async def _join(self, link: Link, key: _Key, place: _Place) -> None:
        def on_reply(reply: WSReply) -> None:
            if self._places.get(key) is place:
                self._resume(place, reply)

        text = {"text": True} if place.on_text else {}
        await link.ask(_METHODS[key[0]], {key[0]: key[1], "since": place.cursor, **text}, on_reply)

    def _resume(self, place: _Place, reply: WSReply) -> None:
        first_answer = place.answer if place.answer and not place.answer.done() else None
        if reply.cursor is None:
            refusal = HandrailError(reply.error)
            if first_answer is None:
                raise refusal
            first_answer.set_exception(refusal)
            return
        place.cursor, place.label = reply.cursor, reply.channel
        self._live[reply.channel] = place
        if reply.recovered is False:
            self._put(Gap(reply.channel))
        if first_answer:
            first_answer.set_result(None)

    def _advance(self, pong: WSReply) -> None:
        self._failures = 0
        for place in self._live.values():
            place.cursor = pong.cursor or place.cursor

    def _put(self, item: WSPush | Gap) -> None:
        self._items.append(item)
        self._changed.set()


async def _tell_text(place: _Place, push: WSPush) -> None:
    if place.on_text and (text := place.text.take(push)) is not None:
        try:
            if inspect.isawaitable(told := place.on_text(push.data["node_exec_id"], text)):
                await told
        except Exception:
            # A program's mistake here must not cost it the next event.
            log.exception("on_text failed")
