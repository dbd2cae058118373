"""Each user's own session with an MCP server that has a `connection`."""

import asyncio
import math
import time

import anyio
from anyio.abc import TaskGroup

from handrail.errors import Unavailable
from handrail.tools import ToolError
from handrail_service.process.concealment import remember
from handrail_tools.mcp_servers.config import Server
from handrail_tools.mcp_servers.refusals import cause_of, needs_sign_in, sign_in_refused
from handrail_tools.mcp_servers.session import Session
from handrail_tools.settings import McpSettings

SECONDS_IDLE = 120.0
MAX_KEPT = 200
# Any other session, also one that was replaced, lasts only as long as it takes to send its call.
SECONDS_IDLE_IF_NOT_KEPT = 5.0


class PersonalSessions:
    def __init__(self, name: str, config: Server, settings: McpSettings) -> None:
        self._name, self._config, self._settings = name, config, settings
        self._kept: dict[tuple[str, str], Session] = {}
        self._tasks: TaskGroup | None = None

    def run_in(self, tasks: TaskGroup) -> None:
        self._tasks = tasks

    async def answering_session(self, user_id: str, token: str) -> Session:
        """A session that only this user, with this token, has ever used."""
        assert self._tasks, "the service has started"
        if (session := self._kept.get((user_id, token))) and await session.answers():
            return session
        opened: asyncio.Future[Session | Exception] = asyncio.get_running_loop().create_future()
        self._tasks.start_soon(self._hold, (user_id, token), opened)
        if isinstance(result := await asyncio.shield(opened), Exception):
            raise result
        return result

    async def _hold(
        self, owner: tuple[str, str], opened: asyncio.Future[Session | Exception]
    ) -> None:
        async def token() -> str:
            return owner[1]

        # The server may quote it in a refusal, which is logged.
        remember(owner[1])
        session = Session(self._name, self._config, self._settings, token=token)
        failure: Exception = Unavailable(f"The MCP server {self._name}", "the runner is stopping")
        try:
            with anyio.fail_after(self._settings.mcp_connect_timeout) as starting:
                async with session.open():
                    # From this the SDK learns which arguments a server also wants as headers.
                    await session.list_tools()
                    starting.deadline, session.used_at = math.inf, time.monotonic()
                    opened.set_result(session)
                    await self._keep_while_used(owner, session)
        except Exception as error:
            failure = self._failure_of(error)
        finally:
            if not opened.done():
                opened.set_result(failure)

    async def _keep_while_used(self, owner: tuple[str, str], session: Session) -> None:
        if owner in self._kept or len(self._kept) < MAX_KEPT:
            self._kept[owner] = session
        try:
            while True:
                await asyncio.sleep(SECONDS_IDLE_IF_NOT_KEPT)
                is_kept = self._kept.get(owner) is session
                idle = SECONDS_IDLE if is_kept else SECONDS_IDLE_IF_NOT_KEPT
                if not session.calls and time.monotonic() - session.used_at >= idle:
                    return
        finally:
            if self._kept.get(owner) is session:
                del self._kept[owner]

    def _failure_of(self, error: Exception) -> ToolError | Unavailable:
        if refusal := sign_in_refused(error):
            return needs_sign_in(self._name, refusal)
        return Unavailable(f"The MCP server {self._name}", cause_of(error, self._config))
