"""The table of agents' keys. It holds a hash of each, and never the key."""

from datetime import datetime

from sqlalchemy import BigInteger, Boolean, Column, Identity, Index, LargeBinary, Table, Text

from handrail.models import Key
from handrail_review.schema import metadata
from handrail_service.storage.database import Queries
from handrail_service.storage.pages import Listing, Page
from handrail_service.storage.sql import Json, Time, column_names, insert_into

table = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("position", BigInteger, Identity(), nullable=False),
    Column("hash", LargeBinary, nullable=False),
    Column("agent", Text, nullable=False),
    Column("personal", Boolean, nullable=False),
    Column("nodes", Json, nullable=False),
    Column("users", Json, nullable=False),
    Column("groups", Json, nullable=False),
    Column("queues", Json, nullable=False),
    Column("id_prefix", Text, nullable=False),
    Column("created_by", Text, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("expires_at", Time),
    Column("revoked_at", Time),
    Column("last_used_at", Time),
    Column("connections", Json, nullable=False),
    Index("keys_hash", "hash", unique=True),
    Index("keys_position", "position", unique=True),
    Index("keys_maker", "created_by", "position"),
)

_IS_OWN = "personal AND created_by = :owner"
_NEWEST = Listing(f"SELECT * FROM {table}", "position", lambda row: Key(**row))


async def add(queries: Queries, key: Key, hash: bytes) -> None:
    adding = insert_into(table, column_names(table, but=["position"]))
    await queries.fetch(adding, **key.model_dump(include=set(Key.model_fields)), hash=hash)


async def lock(transaction: Queries, key_id: str) -> Key | None:
    row = await transaction.first(f"SELECT * FROM {table} WHERE id = :id FOR UPDATE", id=key_id)
    return Key(**row) if row else None


async def revoke(queries: Queries, key_id: str) -> Key:
    revoking = f"UPDATE {table} SET revoked_at = clock_timestamp() WHERE id = :id RETURNING *"
    (row,) = await queries.fetch(revoking, id=key_id)
    return Key(**row)


async def with_hash(queries: Queries, hash: bytes) -> tuple[Key, datetime] | None:
    """The key, and the database's time."""
    row = await queries.first(f"SELECT *, now() FROM {table} WHERE hash = :hash", hash=hash)
    return (Key(**row), row["now"]) if row else None


async def note_use(queries: Queries, key_id: str) -> None:
    await queries.fetch(f"UPDATE {table} SET last_used_at = now() WHERE id = :id", id=key_id)


async def page(
    queries: Queries, owner: str | None, agent: str | None, cursor: str | None, limit: int
) -> Page[Key]:
    """Everyone's keys, or an `owner`'s personal ones."""
    only = [*([_IS_OWN] if owner else []), *(["agent = :agent"] if agent else [])]
    return await _NEWEST.page(queries, only, limit=limit, cursor=cursor, owner=owner, agent=agent)


async def count_personal(transaction: Queries, owner: str) -> int:
    """Those in force. No other transaction can count them until this one ends."""
    await transaction.lock(f"{table} {owner}")
    live = f"{_IS_OWN} AND revoked_at IS NULL AND expires_at > now()"
    return int(await transaction.value(f"SELECT count(*) FROM {table} WHERE {live}", owner=owner))
