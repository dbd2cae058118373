"""The table of operations. `Operation` says what its columns mean."""

from typing import Any

from sqlalchemy import ARRAY, BigInteger, Boolean, Column, Identity, Index, Integer, Table, Text

from handrail.models import OperationStatus as Status
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.pages import Listing, bytes_in
from handrail_service.storage.sql import Json, Time, column_names, equal, listed
from handrail_tools.operations.operation import Operation
from handrail_tools.schema import metadata

IS_WAITING = "status IN ('awaiting_review', 'queued')"
IS_OPEN = "status IN ('awaiting_review', 'queued', 'running', 'unknown')"
IS_KEPT = "output IS NOT NULL AND status <> 'unknown'"
IS_ERASABLE = "erased_by IS NULL AND finished_at IS NOT NULL AND status <> 'unknown'"
_IS_ERASED = "erased_by IS NOT NULL"

_FIXED: tuple[Column[Any], ...] = (
    Column("id", Text, primary_key=True),
    Column("user_id", Text, nullable=False),
    Column("agent", Text),
    Column("session_id", Text, nullable=False),
    Column("tool_call_id", Text, nullable=False),
    Column("tool_name", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("join_key", Text),
    Column("opening", Text),
    Column("groups", ARRAY(Text), nullable=False),
    Column("read_only", Boolean, nullable=False),
    Column("idempotent", Boolean, nullable=False),
    Column("trace", Text),
    Column("created_at", Time, nullable=False),
    Column("erased_by", Text),
    Column("tool_digest", Text),
    Column("tool_version", Text),
    Column("account_id", Text),
)
_CHANGING = (
    Column("reviewed", Boolean, nullable=False),
    Column("has_facts", Boolean, nullable=False, server_default="false"),
    Column("version", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("approved_digest", Text),
    Column("edited", Boolean, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("output", Text),
    Column("settled_by", Text),
    Column("started_at", Time),
    Column("finished_at", Time),
)
CHANGING = [column.name for column in _CHANGING]
LARGE = ("arguments", "review_terms", "facts", "progress", "review_message")
table = Table(
    "operations",
    metadata,
    *_FIXED,
    *_CHANGING,
    *(Column(name, Json) for name in LARGE),
    Column("position", BigInteger, Identity(), nullable=False),
    # By the database's clock: when a lease ends, when a review that waits is next read, or when
    # another replica may take up a queued call that one is getting ready.
    Column("due_at", Time),
    # NOTIFY makes commits queue, so a call that runs within its request skips it unless watched.
    Column("watched", Boolean, nullable=False),
    # Set only for a caller who is answered before the end, so that no other run is resumed.
    Column("resume_queue", Text),
    # When a reviewed call's result was first written to its caller's open connection.
    Column("delivered_at", Time),
    # Since when no replica has had the tool of a call that awaits review.
    Column("tool_changed_at", Time),
    Index("operations_key", "user_id", "session_id", "tool_call_id", unique=True),
    Index("operations_order", "position"),
    Index("operations_of_user", "user_id", "position"),
    Index("operations_of_agent", "agent", "position", postgresql_where="agent IS NOT NULL"),
    Index("operations_open", "status", "position", postgresql_where=IS_OPEN),
    Index("operations_waiting", "user_id", postgresql_where=IS_WAITING),
    Index("operations_identical", "user_id", "fingerprint", postgresql_where="reviewed"),
    Index("operations_kept", "finished_at", postgresql_where=IS_KEPT),
    Index("operations_erasable", "finished_at", postgresql_where=IS_ERASABLE),
    Index("operations_erased", "erased_by", postgresql_where=_IS_ERASED),
    Index(
        "operations_erased_lately",
        "user_id",
        "finished_at",
        postgresql_where=f"{_IS_ERASED} AND reviewed",
    ),
    Index(
        "operations_erased_keys",
        "user_id",
        "join_key",
        postgresql_where=f"{_IS_ERASED} AND join_key IS NOT NULL",
    ),
)

FIELDS = column_names(
    table, but=["position", "due_at", "watched", "resume_queue", "delivered_at", "tool_changed_at"]
)
KEY = ("user_id", "session_id", "tool_call_id")
COLUMNS = listed(FIELDS)
SELECT = f"SELECT {COLUMNS} FROM {table}"
DUE = "clock_timestamp() + make_interval(secs => :due_in)"

WITH_ID = f"{SELECT} WHERE id = :id"
WITH_KEY = f"{SELECT} WHERE {' AND '.join(equal(KEY))}"
POSTPONE = f"""
    UPDATE {table} SET due_at = {DUE} WHERE id = :id AND version = :version RETURNING id, version
"""
MARK_WATCHED = f"UPDATE {table} SET watched = true WHERE id = :id AND NOT watched"
MARK_DELIVERED = f"UPDATE {table} SET delivered_at = :now WHERE id = :id AND delivered_at IS NULL"
SET_RESUME_QUEUE = f"""
    UPDATE {table} SET resume_queue = :queue
    WHERE id = :id AND ({IS_WAITING} OR status = 'running') RETURNING true
"""


def operation_in(row: Row) -> Operation:
    fields = {name: row[name] for name in FIELDS}
    fields["status"] = Status(row["status"])
    return Operation(**fields)


NEWEST = Listing(
    f"SELECT position, {COLUMNS} FROM {table}",
    "position",
    operation_in,
    size=bytes_in("arguments", "review_terms", "output"),
)


async def select(queries: Queries, statement: str, **values: Any) -> list[Operation]:
    return [operation_in(row) for row in await queries.fetch(statement, **values)]


async def first(queries: Queries, statement: str, **values: Any) -> Operation | None:
    return next(iter(await select(queries, statement, **values)), None)
