"""Keeping one MCP server connected: started, watched, and started again."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

import anyio
import structlog
from mcp import MCPError, types

from handrail.backoff import backoff
from handrail.errors import Unavailable
from handrail_service.process.background import Alarm
from handrail_tools.mcp_servers.config import Server
from handrail_tools.mcp_servers.refusals import cause_of, needs_sign_in, sign_in_refused
from handrail_tools.mcp_servers.session import Session
from handrail_tools.mcp_servers.transports import NotAuthorized, Token
from handrail_tools.settings import McpSettings

LONGEST_PAUSE = 10.0
# For a server to answer again, once we have given up the call in which it fell silent.
SECONDS_TO_RECOVER = 3.0

log = structlog.get_logger()


class ServerLink:
    def __init__(
        self,
        name: str,
        config: Server,
        settings: McpSettings,
        on_change: Callable[["ServerLink"], None],
        token: Token | None = None,
    ) -> None:
        self.name = name
        self.config = config
        self.tried = asyncio.Event()
        """Set once the first attempt to connect has ended, either way."""
        self.tools: list[types.Tool] | None = None
        """As it last listed them."""
        self.refusal: NotAuthorized | None = None
        """What it said, if our last attempt ended because it wants a sign-in."""
        self._settings = settings
        self._on_change = on_change
        self._token = token
        self._session: Session | None = None
        self._handshake_first = False
        self._up = asyncio.Event()
        self._look_again = Alarm()
        self._listing: anyio.CancelScope | None = None

    def is_up(self) -> bool:
        return self._up.is_set()

    @property
    def is_away(self) -> bool:
        """Whether calls must wait for a connection.

        A server that wants a sign-in refuses them instead.
        """
        return self._session is None and self.refusal is None

    async def keep_connected(self) -> None:
        failures = 0
        while True:
            started = time.monotonic()
            try:
                await self._connect()
            except Exception as error:
                log.warning("mcp_server_down", server=self.name, cause=cause_of(error, self.config))
                earlier, self.refusal = self.refusal, sign_in_refused(error)
                if bool(earlier) != bool(self.refusal):
                    self._on_change(self)
            self.tried.set()
            failures = failures + 1 if time.monotonic() - started < LONGEST_PAUSE else 1
            await asyncio.sleep(backoff(failures, longest=LONGEST_PAUSE))

    def look_again(self) -> None:
        self._look_again.ring()
        if self._listing and self._session and self._session.has_given_up:
            soon = anyio.current_time() + SECONDS_TO_RECOVER
            self._listing.deadline = min(self._listing.deadline, soon)

    async def answering_session(self, for_a_read: bool, patience: float) -> Session:
        """A session that has just answered. Raises `Unavailable`, or `ToolError` for a sign-in.

        A read waits `patience` longer for a server that is silent while it has a call of ours.
        A write is stored, and can wait in the queue instead.
        """
        session = self._session
        needs_no_probe = session and for_a_read and session.is_answering_reads
        if session and self.is_up() and (needs_no_probe or await session.answers()):
            return session
        if session is self._session:
            self._up.clear()
        # Before giving up on the server, try listing its tools, on this connection or a new one.
        self.look_again()
        seconds = self._settings.mcp_server_wait + (
            patience if for_a_read and session and session.calls else 0
        )
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (self.is_up() or self.refusal):
                    with anyio.move_on_after(0.1):
                        await self._up.wait()
        if self._session and self.is_up():
            return self._session
        if self.refusal:
            raise needs_sign_in(self.name, self.refusal)
        raise Unavailable(f"The MCP server {self.name}", "it does not answer")

    async def _connect(self) -> None:
        """Some servers end at any first request but `initialize`, and the newest refuse that."""
        for is_last_try in (False, True):
            session = Session(self.name, self.config, self._settings, self.look_again, self._token)
            has_opened = False
            try:
                with anyio.fail_after(self._settings.mcp_connect_timeout) as starting:
                    async with session.open(self._handshake_first):
                        has_opened = True
                        await self._serve(session, starting)
            except Exception:
                if has_opened or not (self.config.command or self.config.sse):
                    raise
                self._handshake_first = not self._handshake_first
                if is_last_try:
                    raise

    async def _serve(self, session: Session, starting: anyio.CancelScope) -> None:
        try:
            await self._refresh(session)
            starting.deadline = math.inf
            log.info("mcp_server_up", server=self.name, tools=len(self.tools or ()))
            self.tried.set()
            await self._watch(session)
        finally:
            self._up.clear()
            if self._session:
                self._session = None
                self._on_change(self)

    async def _watch(self, session: Session) -> None:
        while True:
            await self._look_again.wait(self._settings.mcp_refresh_interval if self.is_up() else 1)
            usual = self._settings.mcp_connect_timeout
            seconds = min(usual, SECONDS_TO_RECOVER) if session.has_given_up else usual
            try:
                with anyio.fail_after(seconds) as self._listing:
                    await self._refresh(session)
                session.has_given_up = False
            except (MCPError, TimeoutError):
                self._up.clear()
                # Closing now would lose the answers to calls that may yet succeed.
                if not session.calls:
                    raise
            await asyncio.sleep(0.1)

    async def _refresh(self, session: Session) -> None:
        tools = await session.list_tools()
        has_changed = tools != self.tools or session is not self._session
        self._session, self.tools, self.refusal = session, tools, None
        self._up.set()
        if has_changed:
            self._on_change(self)
