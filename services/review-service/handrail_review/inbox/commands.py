"""Sessions. The browser holds a key; the database holds tokens that only that key can read."""

import base64
import hmac
import secrets
from collections.abc import Awaitable, Callable
from datetime import timedelta

from cryptography.fernet import Fernet
from pydantic import BaseModel, Field

from handrail_review.inbox import storage as sessions
from handrail_review.people.commands import remember
from handrail_review.settings import InboxSettings
from handrail_service.identity.callers import Caller
from handrail_service.identity.claims import unverified
from handrail_service.storage.database import Database


class Tokens(BaseModel):
    access_token: str = Field(repr=False)
    refresh_token: str | None = Field(None, repr=False)
    id_token: str | None = Field(None, repr=False)

    @property
    def bearer(self) -> str:
        """What the page calls the API with. Only its provider can read an opaque access token."""
        if self.id_token and unverified(self.access_token) is None:
            return self.id_token
        return self.access_token


class Sessions:
    def __init__(self, database: Database, settings: InboxSettings) -> None:
        self._database = database.unhurried
        self._secret = (settings.session_secret or "").encode()
        self._max_age = timedelta(seconds=settings.session_max_age)
        self._max_per_user = settings.max_sessions_per_user

    async def open(self, user_id: str, tokens: Tokens) -> str:
        """Start a session and return its key. The user's oldest ends if there are too many."""
        key = secrets.token_urlsafe(32)
        sealed = self._seal(key, tokens)
        await sessions.add(
            self._database, self._id(key), user_id, sealed, self._max_age, self._max_per_user
        )
        return key

    async def remember(self, caller: Caller, tokens: Tokens) -> None:
        await remember(self._database, caller, tokens.bearer, tokens.id_token)

    async def read(self, key: str) -> Tokens | None:
        return self._unseal(key, await sessions.read(self._database, self._id(key)))

    async def renew(
        self, key: str, old: Tokens, refresh: Callable[[Tokens], Awaitable[Tokens]]
    ) -> Tokens | None:
        """Replace `old` once, however many tabs ask: a refresh token may be good for one use."""
        async with self._database.transaction() as connection:
            tokens = self._unseal(key, await sessions.read(connection, self._id(key), lock=True))
            if tokens == old:
                tokens = await refresh(old)
                await sessions.replace(connection, self._id(key), self._seal(key, tokens))
            return tokens

    async def close(self, key: str) -> Tokens | None:
        return self._unseal(key, await sessions.remove(self._database, self._id(key)))

    def _derive(self, purpose: str, key: str) -> bytes:
        return hmac.digest(self._secret, f"{purpose}:{key}".encode(), "sha256")

    def _id(self, key: str) -> bytes:
        return self._derive("id", key)

    def _cipher(self, key: str) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(self._derive("cipher", key)))

    def _seal(self, key: str, tokens: Tokens) -> bytes:
        return self._cipher(key).encrypt(tokens.model_dump_json().encode())

    def _unseal(self, key: str, sealed: bytes | None) -> Tokens | None:
        return Tokens.model_validate_json(self._cipher(key).decrypt(sealed)) if sealed else None
