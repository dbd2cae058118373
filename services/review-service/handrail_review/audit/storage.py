"""The audit log's tables. Triggers let a record be sealed once and its content erased, no more."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, Column, Identity, Index, LargeBinary, Table, Text

from handrail_review.audit.chain import Checkpoint
from handrail_review.audit.records import NewRecord, SealedRecord
from handrail_review.schema import metadata
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.pages import Listing, Page, bytes_in
from handrail_service.storage.sql import Time, insert_into
from handrail_service.storage.writer import Statement, Write

PAGE_BYTES = 8 * 1024**2
# Every body starts {"event":"NAME"
EVENT = """split_part(substr(body, 1, 64), '"', 4)"""

records = Table(
    "audit_records",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("node_exec_id", Text, nullable=False),
    Column("agent", Text),
    Column("body", Text, nullable=False),
    Column("content", Text),  # Null unless the record is erasable, and empty once it is erased.
    Column("source", Text),
    Column("seq", BigInteger),
    Column("hash", LargeBinary),
    Index("audit_unsealed", "id", postgresql_where="seq IS NULL"),
    Index("audit_chain", "seq", unique=True, postgresql_where="seq IS NOT NULL"),
    Index("audit_review", "node_exec_id", "seq", postgresql_where="seq IS NOT NULL"),
    Index("audit_source", "source", unique=True, postgresql_where="source IS NOT NULL"),
)
checkpoints = Table(
    "audit_checkpoints",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("signed_at", Time, nullable=False),
    Column("line", Text, nullable=False),
)

APPEND = Statement(insert_into(records, NewRecord._fields))
APPEND_ONCE = Statement(f"{APPEND.sql} ON CONFLICT (source) WHERE source IS NOT NULL DO NOTHING")

_FILTERS = {
    "node_exec_id": "node_exec_id = :node_exec_id",
    "agent": "agent = :agent",
    "through": "seq <= :through",
}
_CHAIN = Listing(
    f"SELECT seq, hash, body, content, agent FROM {records}",
    key="seq",
    read=lambda row: SealedRecord(*map(row.__getitem__, SealedRecord._fields)),
    newest_first=False,
    size=bytes_in("body", "content"),
)


def append(new: Iterable[NewRecord]) -> list[Write]:
    return [
        Write(APPEND_ONCE if each.source else APPEND, each._asdict(), size=each.size)
        for each in new
    ]


async def page(queries: Queries, after: int, limit: int, **filters: Any) -> Page[SealedRecord]:
    """The next sealed records that meet `filters`, which are named in `_FILTERS`."""
    only = [_FILTERS[name] for name, value in filters.items() if value is not None]
    return await _CHAIN.page(
        queries, only, limit=limit, cursor=after, max_bytes=PAGE_BYTES, **filters
    )


async def seal(queries: Queries, most: int) -> int:
    """Chain the oldest unsealed records, and count them. The function is in migration 0002."""
    return int(await queries.value("SELECT handrail_review.seal_audit_records(:most)", most=most))


async def unsealed(queries: Queries) -> Row:
    """`now`, and the ids of the `oldest` and `newest` unsealed records."""
    (found,) = await queries.fetch(
        f"SELECT now(), min(id) AS oldest, max(id) AS newest FROM {records} WHERE seq IS NULL"
    )
    return found


async def count_unsealed(queries: Queries) -> int:
    return int(await queries.value(f"SELECT count(*) FROM {records} WHERE seq IS NULL"))


async def last_sealed(queries: Queries) -> Row | None:
    return await queries.first(
        f"SELECT seq, hash FROM {records} WHERE seq IS NOT NULL ORDER BY seq DESC LIMIT 1"
    )


async def last_checkpoint(queries: Queries) -> Row | None:
    return await queries.first(f"SELECT * FROM {checkpoints} ORDER BY seq DESC LIMIT 1")


async def checkpoints_after(queries: Queries, after: int, through: int | None) -> dict[int, bytes]:
    """Checkpoints' lines by `seq`. With no `through`, the next one alone."""
    end = "ORDER BY seq LIMIT 1" if through is None else "AND seq <= :through"
    found = f"SELECT seq, line FROM {checkpoints} WHERE seq > :after {end}"
    rows = await queries.fetch(found, after=after, through=through)
    return {row["seq"]: row["line"].encode() for row in rows}


async def add_checkpoint(queries: Queries, checkpoint: Checkpoint, signed_at: datetime) -> None:
    await queries.fetch(
        f"{insert_into(checkpoints, ['seq', 'signed_at', 'line'])} ON CONFLICT DO NOTHING",
        seq=checkpoint.seq,
        signed_at=signed_at,
        line=checkpoint.encode().decode(),
    )
