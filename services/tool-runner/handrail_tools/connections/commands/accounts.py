"""What a call needs of its user's connection: whose account it is, and a fresh token."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import partial

import structlog

from handrail.backoff import retrying
from handrail.errors import Unavailable
from handrail.models.reviews import ConnectedAccount
from handrail.rest import path_segment
from handrail_service.process.concealment import remember
from handrail_service.storage.database import Row
from handrail_tools.connections import storage
from handrail_tools.connections.account import Account, ConnectionChanged, NotConnected
from handrail_tools.connections.commands.store import AccountStore, Held
from handrail_tools.connections.oauth import Refused
from handrail_tools.connections.provider import SECONDS_TO_RENEW, TIMEOUT, Provider
from handrail_tools.settings import ToolsSettings

# If the database is down for longer, a refresh token that the provider rotated is lost.
SECONDS_TO_SAVE = 600.0
# Time to find the provider's endpoints, ask it, and save its answer.
SECONDS_OF_A_LEASE = TIMEOUT + SECONDS_TO_RENEW + 10
SECONDS_BETWEEN_LOOKS = 0.1
SECONDS_TO_ERASE = 3.0
SECONDS_AFTER_A_REFUSAL = 300.0

log = structlog.get_logger()


class Accounts:
    def __init__(self, store: AccountStore, settings: ToolsSettings) -> None:
        self._store, self._database = store, store.database
        self._inbox = settings.inbox_url
        self._renewals: dict[str, asyncio.Task[str | Unavailable | None]] = {}

    def connect_url(self, name: str) -> str:
        return f"{self._inbox}/connections/{path_segment(name)}"

    async def account_of(self, user_id: str, name: str) -> Account | None:
        """It asks nothing of the provider."""
        if not (held := await self._store.find(user_id, name)):
            return None
        return Account(held.row["id"], ConnectedAccount(name=name, account=held.row["label"]))

    async def token_for(self, user_id: str, name: str, approved_id: str | None = None) -> str:
        """Raises `NotConnected`, `ConnectionChanged` or `Unavailable`."""
        while held := await self._store.find(user_id, name):
            if approved_id not in (None, held.row["id"]):
                raise ConnectionChanged
            if not (held.row["is_due"] and held.tokens.refresh_token):
                return held.tokens.access_token
            renewed = await self._renewed(held)
            if isinstance(renewed, str):
                return renewed
            if renewed:
                now = await self._store.find(user_id, name)
                if now and now.row["sealed"] == held.row["sealed"]:
                    if now.row["has_expired"]:
                        raise renewed
                    return held.tokens.access_token
        raise NotConnected

    async def token_of(self, user_id: str, name: str) -> str | None:
        with suppress(NotConnected):
            remember(token := await self.token_for(user_id, name))
            return token
        return None

    async def refused(self, user_id: str, name: str, token: str) -> None:
        """The token got a 401, so the next call must get a new one."""
        # If this fails, the next call gets a 401 too, and comes here again.
        with suppress(Unavailable):
            held = await self._store.find(user_id, name)
            if held and held.tokens.access_token == token:
                await storage.expire(self._database, held.row)

    async def erase(self, user_id: str, before: datetime) -> None:
        """A provider that does not answer cannot hold up an erasure."""
        await storage.drop_sign_ins(self._database, user_id)
        rows = await storage.all_of(self._database, user_id)
        covered = [row for row in rows if row["connected_at"] <= before]
        removed = filter(None, [await self._store.remove(row, "erased") for row in covered])
        with suppress(TimeoutError):
            async with asyncio.timeout(SECONDS_TO_ERASE):
                await asyncio.gather(*map(self._store.revoke, removed))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            if self._renewals:
                await asyncio.wait(self._renewals.values(), timeout=TIMEOUT)

    async def _renewed(self, held: Held) -> str | Unavailable | None:
        """All the calls here share one renewal, which goes on when they stop waiting."""
        if (id := held.row["id"]) not in self._renewals:
            self._renewals[id] = asyncio.create_task(self._renew(held))
        done, _ = await asyncio.wait([self._renewals[id]], timeout=TIMEOUT)
        provider = self._store.providers[held.row["name"]]
        return done.pop().result() if done else provider.unavailable("it is slow to renew a token")

    async def _renew(self, held: Held) -> str | Unavailable | None:
        """The new token, or why there is none. None if the account must be read again."""
        try:
            return await self._refresh(held) if await self._take_lease(held.row) else None
        except Unavailable as fault:
            log.warning("token_not_renewed", connection=held.row["name"], cause=str(fault))
            return fault
        finally:
            del self._renewals[held.row["id"]]

    async def _take_lease(self, row: Row) -> bool:
        """False if another replica has done the work meanwhile."""
        give_up_at = time.monotonic() + TIMEOUT
        while not await storage.lease(self._database, row, SECONDS_OF_A_LEASE):
            now = await storage.find(self._database, row["user_id"], row["name"])
            if not now or now["sealed"] != row["sealed"]:
                return False
            if time.monotonic() > give_up_at:
                provider = self._store.providers[row["name"]]
                raise provider.unavailable("another replica is still waiting for it")
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
        return True

    async def _refresh(self, held: Held) -> str | None:
        row, old = held
        provider = self._store.providers[row["name"]]
        try:
            grant = await provider.refresh(old)
        except Unavailable:
            await storage.release(self._database, row)
            raise
        except Refused as refusal:
            await self._take_refusal(row, provider, refusal)
            return None
        new = grant.tokens(old.client, old.refresh_token)
        sealed = self._store.seal(row, new)
        save = partial(storage.renew, self._database, row, sealed, grant.renew_in, grant.expires_in)
        if await retrying(save, SECONDS_TO_SAVE):
            return new.access_token
        if not await storage.find(self._database, row["user_id"], row["name"]):
            await provider.revoke(new)
        return None

    async def _take_refusal(self, row: Row, provider: Provider, refusal: Refused) -> None:
        """Raises `Unavailable` if only an admin can help."""
        if refusal.is_of_grant:
            await self._store.remove(row, "revoked")
            return
        if refusal.is_of_client and provider.table.client_id:
            await storage.release(self._database, row)
            raise provider.unavailable(f"it refused to renew a token ({refusal.code})")
        # The provider no longer knows the client that we registered.
        if refusal.is_of_client:
            await storage.drop_clients(self._database, provider.name)
        # The tokens may yet be good, so they are kept. Meanwhile the user is asked to connect.
        log.warning("token_not_renewed", connection=provider.name, cause=refusal.code)
        await storage.put_off(self._database, row, SECONDS_AFTER_A_REFUSAL)
