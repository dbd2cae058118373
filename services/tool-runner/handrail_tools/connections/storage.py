"""Users' accounts, their unfinished sign-ins, and the clients that we have registered as."""

from datetime import datetime
from typing import Any

from sqlalchemy import ARRAY, Column, LargeBinary, Table, Text

from handrail_service.storage.database import Queries, Row
from handrail_service.storage.sql import Time
from handrail_tools.schema import metadata

accounts = Table(
    "accounts",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("id", Text, nullable=False),
    Column("label", Text),
    Column("terms", Text, nullable=False),
    Column("scopes", ARRAY(Text), nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    Column("connected_at", Time, nullable=False),
    # To within a day, when a runner last had its name and terms in its file.
    Column("in_force_at", Time, nullable=False),
    # Both are null if the provider did not say how long the access token lasts.
    Column("renew_at", Time),
    Column("expires_at", Time),
    # Until then, only the replica that set it may use the refresh token.
    Column("leased_until", Time),
)
sign_ins = Table(
    "sign_ins",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("state", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("expires_at", Time, nullable=False),
)
clients = Table(
    "oauth_clients",
    metadata,
    Column("name", Text, primary_key=True),
    # A digest of all that it was registered with.
    Column("purpose", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("expires_at", Time, nullable=False),
)

_ONE = "user_id = :user_id AND name = :name"
# Every write seals afresh, so this holds only if nobody has written since the row was read.
_UNCHANGED = f"{_ONE} AND sealed = :sealed"
_IS_FREE = "(leased_until IS NULL OR leased_until < now())"
_READ = "*, renew_at <= now() AS is_due, expires_at <= now() AS has_expired"


def _after(seconds: str) -> str:
    return f"now() + make_interval(secs => :{seconds})"


def _where(row: Row) -> dict[str, Any]:
    return {name: row[name] for name in ("user_id", "name", "id", "sealed")}


async def find(queries: Queries, user_id: str, name: str) -> Row | None:
    sql = f"SELECT {_READ} FROM {accounts} WHERE {_ONE}"
    return await queries.first(sql, user_id=user_id, name=name)


async def all_of(queries: Queries, user_id: str) -> list[Row]:
    sql = f"SELECT {_READ} FROM {accounts} WHERE user_id = :user_id ORDER BY name"
    return await queries.fetch(sql, user_id=user_id)


async def put(queries: Queries, **account: Any) -> None:
    sql = f"""
        INSERT INTO {accounts} VALUES (
            :user_id, :name, :id, :label, :terms, :scopes, :sealed,
            now(), now(), {_after("renew_in")}, {_after("expires_in")}
        )
        ON CONFLICT (user_id, name) DO UPDATE
        SET {", ".join(f"{name} = excluded.{name}" for name in accounts.c.keys()[2:])}
    """
    await queries.fetch(sql, **account)


async def lease(queries: Queries, row: Row, seconds: float) -> bool:
    sql = f"""
        UPDATE {accounts} SET leased_until = {_after("seconds")}
        WHERE {_UNCHANGED} AND {_IS_FREE} RETURNING true
    """
    return bool(await queries.value(sql, **_where(row), seconds=seconds))


async def release(queries: Queries, row: Row) -> None:
    sql = f"UPDATE {accounts} SET leased_until = NULL WHERE {_UNCHANGED}"
    await queries.fetch(sql, **_where(row))


async def renew(
    queries: Queries, row: Row, new: bytes, renew_in: float | None, expires_in: float | None
) -> bool:
    """False if the user has disconnected or connected again."""
    sql = f"""
        UPDATE {accounts} SET sealed = :new, leased_until = NULL,
            renew_at = {_after("renew_in")}, expires_at = {_after("expires_in")}
        WHERE {_ONE} AND id = :id RETURNING true
    """
    times = {"renew_in": renew_in, "expires_in": expires_in}
    return bool(await queries.value(sql, **_where(row), new=new, **times))


async def expire(queries: Queries, row: Row) -> None:
    sql = f"UPDATE {accounts} SET renew_at = now(), expires_at = now() WHERE {_UNCHANGED}"
    await queries.fetch(sql, **_where(row))


async def put_off(queries: Queries, row: Row, seconds: float) -> None:
    """Give up the lease, and let nobody try to renew it for so long."""
    sql = f"""
        UPDATE {accounts} SET leased_until = NULL, renew_at = {_after("seconds")}
        WHERE {_UNCHANGED}
    """
    await queries.fetch(sql, **_where(row), seconds=seconds)


async def remove(queries: Queries, row: Row) -> Row | None:
    """Gives the row as it then was."""
    sql = f"DELETE FROM {accounts} WHERE {_ONE} AND id = :id RETURNING *"
    return await queries.first(sql, **_where(row))


async def sealed_by(queries: Queries, key_ids: list[bytes], after: Row | None) -> list[Row]:
    """The next few."""
    sql = f"""
        SELECT * FROM {accounts}
        WHERE (user_id, name) > (:user_id, :name) AND substr(sealed, 1, :size) = ANY(:key_ids)
        ORDER BY user_id, name LIMIT 200
    """
    start = _where(after) if after else {"user_id": "", "name": ""}
    return await queries.fetch(sql, **start, key_ids=key_ids, size=len(key_ids[0]))


async def reseal(queries: Queries, row: Row, new: bytes) -> None:
    sql = f"UPDATE {accounts} SET sealed = :new WHERE {_UNCHANGED} AND {_IS_FREE}"
    await queries.fetch(sql, **_where(row), new=new)


async def note_in_force(queries: Queries, name: str, terms: str) -> None:
    sql = f"""
        UPDATE {accounts} SET in_force_at = now()
        WHERE name = :name AND terms = :terms AND in_force_at < now() - interval '1 day'
    """
    await queries.fetch(sql, name=name, terms=terms)


async def abandoned(queries: Queries, days: int) -> list[Row]:
    """Some that have not been in force for so long."""
    sql = f"""
        SELECT * FROM {accounts} WHERE in_force_at < now() - make_interval(days => :days) LIMIT 1000
    """
    return await queries.fetch(sql, days=days)


async def begin_sign_in(queries: Queries, seconds: float, most: int, **sign_in: Any) -> None:
    """Only the user's `most` newest for that connection are kept."""
    sql = f"""
        WITH oldest AS (
            DELETE FROM {sign_ins} WHERE {_ONE} AND state IN (
                SELECT state FROM {sign_ins} WHERE {_ONE} ORDER BY expires_at DESC OFFSET :others
            )
        )
        INSERT INTO {sign_ins} VALUES (:user_id, :name, :state, :sealed, {_after("seconds")})
    """
    await queries.fetch(sql, **sign_in, seconds=seconds, others=most - 1)


async def take_sign_in(queries: Queries, user_id: str, name: str, state: str) -> bytes | None:
    sql = f"""
        DELETE FROM {sign_ins} WHERE {_ONE} AND state = :state AND expires_at > now()
        RETURNING sealed
    """
    sealed: bytes | None = await queries.value(sql, user_id=user_id, name=name, state=state)
    return sealed


async def drop_sign_ins(queries: Queries, user_id: str) -> None:
    await queries.fetch(f"DELETE FROM {sign_ins} WHERE user_id = :user_id", user_id=user_id)


async def clients_of(queries: Queries, name: str) -> dict[str, bytes]:
    """By purpose."""
    sql = f"SELECT purpose, sealed FROM {clients} WHERE name = :name AND expires_at > now()"
    return {row["purpose"]: row["sealed"] for row in await queries.fetch(sql, name=name)}


async def keep_client(
    queries: Queries, name: str, purpose: str, sealed: bytes, until: datetime
) -> None:
    sql = f"""
        INSERT INTO {clients} VALUES (:name, :purpose, :sealed, :until)
        ON CONFLICT (name, purpose) DO UPDATE SET sealed = :sealed, expires_at = :until
    """
    await queries.fetch(sql, name=name, purpose=purpose, sealed=sealed, until=until)


async def drop_clients(queries: Queries, name: str) -> None:
    await queries.fetch(f"DELETE FROM {clients} WHERE name = :name", name=name)


async def drop_expired(queries: Queries) -> None:
    for table in (sign_ins, clients):
        await queries.fetch(f"DELETE FROM {table} WHERE expires_at < now()")
