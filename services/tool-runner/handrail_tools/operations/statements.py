"""The SQL behind the store. A change, its messages and its wake-ups are one statement.

`due_at`, by the database's clock, is when a running call's lease ends, or when a waiting call's
review is next read. NOTIFY makes commits queue, so a call that runs within its request notifies
only once someone else has marked it `watched`.
"""

from sqlalchemy import JSON, TextClause, bindparam, text
from sqlalchemy.dialects.postgresql import asyncpg

from handrail_tools.operations.record import Record
from handrail_tools.tables import KEPT, OPEN, WAITING, operations, outbox

CHANNEL = "handrail_tools"
# The keys on that channel, beside operation ids.
QUEUE_GREW = "queue"
RUN_WAS_STOPPED = "stop"

FIELDS = list(Record.__struct_fields__)
CHANGING = [
    "status",
    "version",
    "attempts",
    "approved_digest",
    "edited",
    "output",
    "settled_by",
    "started_at",
    "finished_at",
]
JSON_FIELDS = [column.name for column in operations.c if isinstance(column.type, JSON)]

_TABLE = operations.fullname
_COLUMNS = ", ".join(FIELDS)
_SELECT = f"SELECT {_COLUMNS} FROM {_TABLE}"
_DUE = "clock_timestamp() + make_interval(secs => :due_in)"
_ANNOUNCE = f"""
    , messages AS (
        INSERT INTO {outbox.fullname} (lane, address, body, subject, trace)
        SELECT lane, address, body, subject, trace FROM unnest(
            CAST(:owners AS text[]), CAST(:lanes AS text[]), CAST(:addresses AS text[]),
            CAST(:bodies AS bytea[]), CAST(:subjects AS text[]), CAST(:traces AS text[])
        ) WITH ORDINALITY AS message (owner, lane, address, body, subject, trace, place)
        WHERE owner IN (SELECT id FROM saved) ORDER BY place
    )
    SELECT id,
        CASE WHEN saved.watched THEN pg_notify('{CHANNEL}', id) END,
        CASE WHEN wake IS NOT NULL THEN pg_notify('{CHANNEL}', wake) END
    FROM saved JOIN given USING (id)
"""
_GIVEN_DUE = "clock_timestamp() + make_interval(secs => due_in)"
# Statements that change several rows take them in one order, and so never deadlock.
_LOCKED = f"""locked AS MATERIALIZED (
    SELECT id AS locked_id FROM {_TABLE} WHERE id = ANY(:ids) ORDER BY id FOR NO KEY UPDATE
)"""


def _given(*names: str) -> str:
    """The table `given`, from the `rows` of `writes.parameters_of`."""
    dialect = asyncpg.dialect()  # type: ignore[no-untyped-call]
    types = (
        "text" if name in JSON_FIELDS else operations.c[name].type.compile(dialect)
        for name in names
    )
    columns = ", ".join(f"{name} {kind}" for name, kind in zip(names, types, strict=True))
    return f"""given AS (
        SELECT * FROM json_to_recordset(CAST(CAST(:rows AS text) AS json))
        AS each_row ({columns}, due_in float8, wake text)
    )"""


def _value(name: str) -> str:
    return f"CAST(given.{name} AS json)" if name in JSON_FIELDS else f"given.{name}"


def _with_json(sql: str, *names: str) -> TextClause:
    return text(sql).bindparams(*(bindparam(n, type_=JSON(none_as_null=True)) for n in names))


INSERT = text(f"""
    WITH {_given(*FIELDS, "watched")}, saved AS (
        INSERT INTO {_TABLE} ({_COLUMNS}, watched, due_at)
        SELECT {", ".join(map(_value, FIELDS))}, watched, {_GIVEN_DUE} FROM given
        ORDER BY user_id, session_id, tool_call_id
        ON CONFLICT (user_id, session_id, tool_call_id) DO NOTHING
        RETURNING id, false AS watched
    ) {_ANNOUNCE}
""")
CHANGE = text(f"""
    WITH {_given("id", "arguments", "progress", *CHANGING)}, {_LOCKED}, saved AS (
        UPDATE {_TABLE} AS kept
        SET {", ".join(f"{name} = given.{name}" for name in CHANGING)}, due_at = {_GIVEN_DUE},
            arguments = coalesce({_value("arguments")}, kept.arguments),
            progress = coalesce({_value("progress")}, kept.progress)
        FROM given JOIN locked ON locked_id = given.id
        WHERE kept.id = ANY(:ids) AND kept.id = given.id AND kept.version = given.version - 1
        RETURNING kept.id, kept.watched
    ) {_ANNOUNCE}
""")

BY_ID = text(f"{_SELECT} WHERE id = :id")
BY_KEY = text(
    f"{_SELECT} WHERE (user_id, session_id, tool_call_id) = (:user_id, :session_id, :tool_call_id)"
)
WATCH = text(f"UPDATE {_TABLE} SET watched = true WHERE id = :id AND NOT watched")

TAKE_TURN_TO_JOIN = text("SELECT pg_advisory_xact_lock(hashtext(:user_id), hashtext(:fingerprint))")
IDENTICAL = text(f"""
    {_SELECT} WHERE user_id = :user_id AND fingerprint = :fingerprint AND reviewed
    AND CASE WHEN CAST(:join_key AS text) IS NOT NULL THEN join_key = :join_key
        ELSE {OPEN} OR (finished_at > :ended_after AND output IS NOT NULL) END
    ORDER BY position DESC LIMIT 1
""")

LOCK_QUEUED = text(f"""
    {_SELECT} WHERE status = 'queued' AND tool_name = ANY(:names)
    ORDER BY position LIMIT :limit FOR UPDATE SKIP LOCKED
""")
LOCK_LAPSED = text(f"""
    {_SELECT} WHERE status = 'running' AND due_at < now() AND id <> ALL(:spared)
    LIMIT :limit FOR UPDATE SKIP LOCKED
""")
RENEW = text(f"""
    WITH {_LOCKED}
    UPDATE {_TABLE} SET due_at = {_DUE}
    FROM unnest(CAST(:ids AS text[]), CAST(:versions AS integer[])) AS held (held_id, held_version)
    JOIN locked ON locked_id = held_id
    WHERE id = held_id AND version = held_version
    RETURNING id, version
""")
SET_PROGRESS = _with_json(
    f"""
    UPDATE {_TABLE} SET progress = :progress WHERE id = :id AND version = :version
    RETURNING CASE WHEN watched THEN pg_notify('{CHANNEL}', id) END
    """,
    "progress",
)

TAKE_DUE_FOR_REVIEW = text(f"""
    WITH due AS MATERIALIZED (
        SELECT id AS due_id FROM {_TABLE} WHERE status = 'awaiting_review' AND due_at < now()
        ORDER BY due_at LIMIT :limit FOR UPDATE SKIP LOCKED
    )
    UPDATE {_TABLE} SET due_at = {_DUE} FROM due WHERE id = due_id RETURNING {_COLUMNS}
""")
POSTPONE = text(f"UPDATE {_TABLE} SET due_at = {_DUE} WHERE id = :id AND version = :version")

COUNT_WAITING_OF_USER = text(f"SELECT count(*) FROM {_TABLE} WHERE user_id = :user AND {WAITING}")
CENSUS = text(
    f"SELECT status, tool_name, count(*) AS calls FROM {_TABLE} WHERE {OPEN} GROUP BY 1, 2"
)
FORGET = text(f"""
    WITH old AS MATERIALIZED (
        SELECT id AS old_id FROM {_TABLE} AS kept WHERE {KEPT} AND finished_at < :ended_before
        AND NOT EXISTS (
            SELECT FROM {outbox.fullname} WHERE subject = kept.id AND due_at IS NOT NULL
        )
        LIMIT :limit FOR UPDATE SKIP LOCKED
    )
    UPDATE {_TABLE} SET arguments = NULL, review_terms = NULL, progress = NULL, output = NULL
    FROM old WHERE id = old_id
""")
