"""Every change to a stored account, with its encryption and its audit record."""

import uuid
from collections.abc import Mapping
from typing import NamedTuple

from handrail.errors import ConfigurationError
from handrail_service.configuration.file import ConfigFile
from handrail_service.internal.call_records import AUDIT_LANE, Change, ConnectionRecord
from handrail_service.outbox.messages import Outgoing
from handrail_service.storage.database import Database, Queries, Row
from handrail_tools.connections import storage
from handrail_tools.connections.account import Client, Grant, Tokens
from handrail_tools.connections.config import read_connections
from handrail_tools.connections.provider import Provider
from handrail_tools.connections.vault import Vault
from handrail_tools.schema import outbox
from handrail_tools.settings import ToolsSettings


class Held(NamedTuple):
    """An account that can be used."""

    row: Row
    tokens: Tokens


class AccountStore:
    def __init__(
        self,
        config: ConfigFile,
        settings: ToolsSettings,
        database: Database,
        resources: Mapping[str, str],
    ) -> None:
        tables = read_connections(config)
        if tables and not settings.connections_key:
            raise ConfigurationError(
                f"{config.path}: connection.{min(tables)} needs HANDRAIL_CONNECTIONS_KEY, which "
                "encrypts its tokens. `openssl rand -base64 32` makes one"
            )
        self.providers = {
            name: Provider(name, tables[name], resources.get(name)) for name in tables
        }
        self.vault = Vault(settings.connections_key)
        self.database = database

    async def find(self, user_id: str, name: str) -> Held | None:
        row = await storage.find(self.database, user_id, name)
        return self.usable(row) if row else None

    def usable(self, row: Row) -> Held | None:
        provider = self.provider_of(row)
        if not (provider and set(provider.table.scopes) <= set(row["scopes"])):
            return None
        tokens = self.open(row)
        is_alive = tokens and (not row["has_expired"] or (tokens.refresh_token and row["is_due"]))
        return Held(row, tokens) if tokens and is_alive else None

    def provider_of(self, row: Row) -> Provider | None:
        """None unless the file still has the provider that issued its tokens."""
        provider = self.providers.get(row["name"])
        return provider if provider and provider.terms == row["terms"] else None

    def open(self, row: Row) -> Tokens | None:
        return self.vault.open(Tokens, row["sealed"], *_place_of(row))

    def seal(self, row: Row, tokens: Tokens) -> bytes:
        return self.vault.seal(tokens, *_place_of(row))

    async def add(self, user_id: str, provider: Provider, grant: Grant, client: Client) -> None:
        """It takes the place of any earlier one, which is not revoked: that may end both."""
        row = {
            "user_id": user_id,
            "name": provider.name,
            "id": uuid.uuid4().hex,
            "label": grant.label(),
            "terms": provider.terms,
            "scopes": provider.table.scopes,
            "renew_in": grant.renew_in,
            "expires_in": grant.expires_in,
        }
        async with self.database.transaction() as transaction:
            await storage.put(transaction, **row, sealed=self.seal(row, grant.tokens(client)))
            await _audit(transaction, row, "connected")

    async def remove(self, row: Row, change: Change) -> Row | None:
        async with self.database.transaction() as transaction:
            if removed := await storage.remove(transaction, row):
                await _audit(transaction, removed, change)
        return removed

    async def revoke(self, row: Row) -> bool:
        provider, tokens = self.provider_of(row), self.open(row)
        return bool(provider and tokens and await provider.revoke(tokens))


def _place_of(row: Row) -> list[str]:
    return [row[column] for column in ("user_id", "name", "id", "terms")]


async def _audit(transaction: Queries, row: Row, change: Change) -> None:
    record = ConnectionRecord(
        account_id=row["id"],
        user_id=row["user_id"],
        connection=row["name"],
        change=change,
        at=await transaction.now(),
    )
    for write in outbox.add([Outgoing(AUDIT_LANE, "", record.model_dump_json().encode())]):
        await transaction.fetch(write.statement.sql, **write.values)
