"""One socket's conversation.

Requests are answered one at a time, replay included. So replies come in order, and by the time of
a pong, every channel is level with the stream.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from starlette.websockets import WebSocket

from handrail.errors import Unavailable
from handrail.models.base import LONGEST_SECONDS
from handrail.models.socket import (
    WSAuthenticate,
    WSMessage,
    WSMethod,
    WSSubscribeGraphExecution,
    WSSubscribeGraphExecutions,
    WSUnsubscribe,
)
from handrail_gateway import channels
from handrail_gateway.channels import GRAPH, RUN, Channel
from handrail_gateway.settings import GatewaySettings
from handrail_gateway.sockets import frames
from handrail_gateway.sockets.closing import BadRequest, CloseReason, Refused
from handrail_gateway.sockets.outlet import Outlet
from handrail_gateway.sockets.requests import data_of, parse_request
from handrail_gateway.sockets.resuming import Resumer
from handrail_gateway.sockets.router import Router
from handrail_service.identity.callers import Authenticator, Refusal, Unauthenticated
from handrail_service.process.rate import TokenBucket


@dataclass(frozen=True, slots=True)
class Shared:
    """What all sessions use."""

    settings: GatewaySettings
    authenticator: Authenticator
    router: Router
    resumer: Resumer
    is_ready: Callable[[], bool]


class Session:
    def __init__(self, shared: Shared, websocket: WebSocket, outlet: Outlet) -> None:
        settings = shared.settings
        self._shared = shared
        self._websocket = websocket
        self._outlet = outlet
        self._user_id = ""
        self._has_used_since = False
        self._budget = TokenBucket(settings.max_frames_per_second, settings.max_frame_burst)
        # Runs out at the time to sign in, then at the token's expiry, or as the outlet closes.
        self._deadline = asyncio.timeout(settings.sign_in_timeout)

    async def run(self, token: str | None) -> None:
        try:
            async with self._deadline:
                self._outlet.on_close = partial(self._end_in, 0)
                if token:
                    await self._sign_in(token)
                while not self._outlet.closed:
                    message = await self._websocket.receive()
                    if message["type"] != "websocket.receive":
                        break
                    await self._on_frame(message.get("text"), message.get("bytes"))
        except TimeoutError:
            self._close(CloseReason.EXPIRED_TOKEN if self._user_id else CloseReason.NO_TOKEN)
        except Refused as refusal:
            self._close(refusal.reason)
        finally:
            self._close(None)
            self._shared.router.remove(self._outlet)

    def _close(self, reason: CloseReason | None) -> None:
        self._outlet.on_close = None
        self._outlet.close(reason)

    def _end_in(self, seconds: float) -> None:
        if not self._deadline.expired():
            now = asyncio.get_running_loop().time()
            self._deadline.reschedule(now + min(seconds, LONGEST_SECONDS))

    async def _on_frame(self, text: str | None, binary: bytes | None) -> None:
        settings = self._shared.settings
        if len(binary or (text or "").encode()) > settings.max_frame_bytes:
            raise Refused(CloseReason.FRAME_TOO_LARGE)
        if not self._budget.spend():
            raise Refused(CloseReason.TOO_MANY_FRAMES)
        try:
            await self._answer(parse_request(text, settings.max_json_depth))
        except BadRequest as error:
            if not self._user_id:
                raise Refused(CloseReason.NO_TOKEN) from None
            self._outlet.send(frames.failure(str(error)))

    async def _answer(self, request: WSMessage) -> None:
        match request.method:
            case WSMethod.AUTHENTICATE:
                await self._authenticate(data_of(request, WSAuthenticate))
            case _ if not self._user_id:
                raise Refused(CloseReason.NO_TOKEN)
            case WSMethod.HEARTBEAT:
                cursor = self._shared.resumer.head() if self._has_used_since else None
                self._outlet.send(frames.pong(cursor))
            case WSMethod.SUBSCRIBE_GRAPH_EXEC:
                run = data_of(request, WSSubscribeGraphExecution)
                channel: Channel = RUN, self._user_id, run.graph_exec_id
                await self._subscribe(request.method, channel, run.since)
                await self._set_text(channel, run.text)
            case WSMethod.SUBSCRIBE_GRAPH_EXECS:
                graph = data_of(request, WSSubscribeGraphExecutions)
                channel = GRAPH, self._user_id, graph.graph_id
                await self._subscribe(request.method, channel, graph.since)
            case WSMethod.UNSUBSCRIBE:
                ids = data_of(request, WSUnsubscribe)
                kind = RUN if ids.graph_exec_id else GRAPH
                self._unsubscribe((kind, self._user_id, ids.graph_exec_id or ids.graph_id or ""))
            case _:
                raise BadRequest(f"Message type is not processed by the server: {request.method}")

    async def _authenticate(self, data: WSAuthenticate) -> None:
        notifications = await self._sign_in(data.token)
        if data.since is None:
            self._outlet.send(frames.reply(WSMethod.AUTHENTICATE))
            return
        self._shared.router.set_notifications(self._outlet, [])
        await self._resume(WSMethod.AUTHENTICATE, notifications, data.since)
        self._shared.router.set_notifications(self._outlet, notifications)

    async def _sign_in(self, token: str) -> list[Channel]:
        """Sign in or renew, and return the channels of the token's notifications."""
        if not token:
            raise Refused(CloseReason.NO_TOKEN)
        try:
            caller = await self._shared.authenticator.from_token(token)
        except Unauthenticated as error:
            nameless = error.refusal is Refusal.MISSING_SUBJECT
            reason = CloseReason.NO_SUBJECT if nameless else CloseReason.INVALID_TOKEN
            raise Refused(reason) from None
        except Unavailable:
            raise Refused(CloseReason.NOT_READY) from None
        assert caller.user_id is not None and caller.expires_at is not None
        if not self._user_id:
            if not self._shared.is_ready():
                raise Refused(CloseReason.NOT_READY)
            self._shared.router.add(self._outlet, caller.user_id)
            self._user_id = caller.user_id
        elif self._user_id != caller.user_id:
            raise Refused(CloseReason.ANOTHER_USER)
        notifications = channels.notifications_of(caller.user_id, caller.groups)
        self._shared.router.set_notifications(self._outlet, notifications)
        self._end_in(0 if self._outlet.closed else caller.expires_at - time.time())
        return notifications

    async def _subscribe(self, method: WSMethod, channel: Channel, since: str | None) -> None:
        router = self._shared.router
        router.check_room(self._outlet, channel)
        if since is None:
            self._outlet.send(frames.reply(method, channels.label(channel)))
        else:
            router.unsubscribe(self._outlet, channel)
            await self._resume(method, [channel], since)
        router.subscribe(self._outlet, channel)

    async def _set_text(self, run: Channel, wanted: bool) -> None:
        router = self._shared.router
        if wanted and not router.has_text(self._outlet, run):
            await self._shared.resumer.send_text_so_far(self._outlet, run)
        router.set_text(self._outlet, run, wanted)

    def _unsubscribe(self, channel: Channel) -> None:
        was_subscribed = self._shared.router.unsubscribe(self._outlet, channel)
        label = channels.label(channel) if was_subscribed else None
        self._outlet.send(frames.reply(WSMethod.UNSUBSCRIBE, label))

    async def _resume(self, method: WSMethod, wanted: list[Channel], since: str) -> None:
        resumer = self._shared.resumer
        self._has_used_since = True
        await resumer.wait_for_room(self._outlet)
        position, gained = await resumer.place(since, wanted)
        self._outlet.send(frames.reply(method, channels.label(wanted[0]), **gained))
        await resumer.replay(self._outlet, wanted, position)
