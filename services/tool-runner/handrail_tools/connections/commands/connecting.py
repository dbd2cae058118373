"""What a user does: list their connections, connect an account, and disconnect it."""

import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from handrail import jsontext
from handrail.errors import ApiError, Unavailable
from handrail.models.connections import Connection, ConnectionFinish
from handrail_service.configuration.tables.connections import check_private
from handrail_service.web.addresses import origin_of
from handrail_service.web.routes import invalid
from handrail_tools.connections import storage
from handrail_tools.connections.account import Client, SignIn
from handrail_tools.connections.commands.accounts import Accounts
from handrail_tools.connections.commands.store import AccountStore, Held
from handrail_tools.connections.oauth import Refused
from handrail_tools.connections.provider import Provider
from handrail_tools.toolbox.registry import Registry

SECONDS_TO_SIGN_IN = 900
MAX_SIGN_INS = 5
MAX_REGISTERED_PAGES = 20
# A provider may forget a client, and then tells only the browser. An account keeps its own.
SECONDS_TO_OFFER_A_CLIENT = 86400


@dataclass
class Connecting:
    store: AccountStore
    accounts: Accounts
    registry: Registry
    allowed_origins: Collection[str]

    async def connections_of(self, user_id: str) -> list[Connection]:
        rows = await storage.all_of(self.store.database, user_id)
        held = {row["name"]: self.store.usable(row) for row in rows}
        providers = sorted(self.store.providers.items())
        return [self._shown(provider, held.get(name)) for name, provider in providers]

    async def start(self, user_id: str, name: str, return_to: str | None) -> str:
        """Where to send the browser."""
        provider = self._provider(name)
        page = self._allowed(return_to) if return_to else self.accounts.connect_url(name)
        state = secrets.token_urlsafe(32)
        with _refusals(provider, "to register Handrail"):
            client = await self._client_for(provider, page)
            verifier = secrets.token_urlsafe(48)
            sign_in = SignIn(client=client, redirect_uri=page, code_verifier=verifier)
            url = await provider.authorize_url(sign_in, state)
        await self._remember(user_id, provider, state, sign_in)
        return url

    async def finish(self, user_id: str, name: str, answer: ConnectionFinish) -> Connection:
        provider, database = self._provider(name), self.store.database
        issuer = provider.table.issuer
        if issuer and answer.iss and answer.iss.rstrip("/") != issuer.rstrip("/"):
            raise ApiError(400, "wrong_issuer", f"This answer is not from {provider.host}")
        sealed = await storage.take_sign_in(database, user_id, name, jsontext.digest(answer.state))
        sign_in = self.store.vault.open(SignIn, sealed or b"", user_id, name, provider.terms)
        if not sign_in:
            raise ApiError(
                400,
                "invalid_state",
                "This sign-in was started by someone else, has been used, or is too old. "
                "Connect again",
            )
        with _refusals(provider, "the sign-in"):
            try:
                grant, client = await provider.redeem(sign_in, answer.code)
            except Unavailable:  # So that the request can be repeated.
                await self._remember(user_id, provider, answer.state, sign_in)
                raise
        await self.store.add(user_id, provider, grant, client)
        return self._shown(provider, await self.store.find(user_id, name))

    async def disconnect(self, user_id: str, name: str) -> Connection:
        provider, revoked = self._provider(name), None
        while row := await storage.find(self.store.database, user_id, name):
            if removed := await self.store.remove(row, "disconnected"):
                revoked = await self.store.revoke(removed)
                break
        return self._shown(provider, None).model_copy(update={"revoked": revoked})

    def _provider(self, name: str) -> Provider:
        if name not in self.store.providers:
            raise ApiError(404, "not_found", f"There is no connection named {name!r}")
        return self.store.providers[name]

    def _allowed(self, page: str) -> str:
        """The page gets the code, so a `*` among the origins allows none."""
        with suppress(ValueError):
            if page.isprintable() and origin_of(check_private(page)) in self.allowed_origins:
                return page
        raise invalid(
            ["body", "return_to"],
            "It must be an HTTPS or loopback page, with no #, of one of HANDRAIL_ALLOWED_ORIGINS",
        )

    async def _client_for(self, provider: Provider, page: str) -> Client:
        if provider.table.client_id:
            return Client(client_id=provider.table.client_id)
        name, database, vault = provider.name, self.store.database, self.store.vault
        purpose = jsontext.digest([provider.terms, provider.table.scopes, page])
        known = await storage.clients_of(database, name)
        if client := vault.open(Client, known.get(purpose, b""), name, purpose):
            return client
        if len(known) >= MAX_REGISTERED_PAGES and page != self.accounts.connect_url(name):
            cause = f"{name} has been given {MAX_REGISTERED_PAGES} different pages in a day"
            raise invalid(["body", "return_to"], f"{cause}. Use the same one each time")
        registered = await provider.register(page)
        until = time.time() + SECONDS_TO_OFFER_A_CLIENT
        if 0 < (expires_at := registered.client_secret_expires_at or 0) < until:
            until = max(0, expires_at - SECONDS_TO_SIGN_IN)
        sealed = vault.seal(registered, name, purpose)
        await storage.keep_client(
            database, name, purpose, sealed, datetime.fromtimestamp(until, UTC)
        )
        return registered

    async def _remember(
        self, user_id: str, provider: Provider, state: str, sign_in: SignIn
    ) -> None:
        await storage.begin_sign_in(
            self.store.database,
            SECONDS_TO_SIGN_IN,
            MAX_SIGN_INS,
            user_id=user_id,
            name=provider.name,
            state=jsontext.digest(state),
            sealed=self.store.vault.seal(sign_in, user_id, provider.name, provider.terms),
        )

    def _shown(self, provider: Provider, held: Held | None) -> Connection:
        tools = [offer.tool for offer in self.registry.offers()]
        return Connection(
            name=provider.name,
            provider=provider.host,
            scopes=provider.table.scopes,
            tools=[tool.name for tool in tools if tool.connection == provider.name],
            connected=held is not None,
            account=held.row["label"] if held else None,
            connected_at=held.row["connected_at"] if held else None,
        )


@contextmanager
def _refusals(provider: Provider, what: str) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        advice = "Connect again" if refusal.is_of_grant else "An admin should check its table"
        cause = f"{provider.host} refused {what} ({refusal.code}). {advice}"
        raise ApiError(400, "provider_refused", cause) from None
