"""The table of reviews. `Review` says what its columns mean."""

from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from operator import attrgetter
from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Identity, Index, Integer, Table, Text

from handrail.models import Resolution, ReviewStatus
from handrail.models.reviews import ConnectedAccount, Mark
from handrail_review.agents.storage import stops
from handrail_review.policies.terms import Terms
from handrail_review.policies.totals import Amount
from handrail_review.reviews.ballots import CastVote, MadeEdit, ReportedOutcome
from handrail_review.reviews.review import REPORT_DUE_WITHIN, Review
from handrail_review.reviews.storage import waiting_counts
from handrail_review.schema import metadata
from handrail_service.identity.agents import TOOL_RUNNER_QUEUE
from handrail_service.storage.database import Database, Queries, Row
from handrail_service.storage.sql import Json, Time, column_names

# Spelt out, since a prepared plan cannot use a partial index for a parameter.
IS_WAITING = "status = 'WAITING'"
IS_ERASABLE = "reviewed_at IS NOT NULL AND erased_by IS NULL"
# `Review.is_a_tools`, which is never null.
IS_A_TOOLS = f"(resume_queue IS NOT DISTINCT FROM '{TOOL_RUNNER_QUEUE}')"
# By its text, since PostgreSQL cannot look inside JSON that holds NUL.
_IS_REPORTED_UNKNOWN = """outcome::text ~ '^[{]"status": ?"unknown"'"""
# `Review.outcome_unknown`, which is never null.
IS_UNKNOWN = f"""((outcome IS NOT NULL AND {_IS_REPORTED_UNKNOWN}) OR (
    awaits_report AND updated_at <= now() - interval '{REPORT_DUE_WITHIN.total_seconds()} seconds'
))"""
WAS_EDITED = """coalesce(
    erased_edit, digest <> original_digest OR (kind = 'question' AND edited_by IS NOT NULL)
)"""
# The reviews that statistics of edits, and of waiting times, are taken over.
IS_PEOPLES_VERDICT = "resolution = 'reviewer' AND kind = 'approval'"
HAS_WAITED = "resolution IN ('reviewer', 'expired')"

_FIXED = (
    Column("node_exec_id", Text, primary_key=True),
    Column("node_id", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("graph_exec_id", Text, nullable=False),
    Column("graph_id", Text, nullable=False),
    Column("graph_version", Integer, nullable=False),
    Column("agent", Text),
    Column("instructions", Json, nullable=False),
    Column("editable", Boolean, nullable=False),
    Column("edit_schema", Json),
    Column("context", Json),
    Column("resume_queue", Text),
    Column("kind", Text, nullable=False, server_default="approval"),
    Column("opening", Text),
    Column("grant_id", Text),
    Column("needs_person", Boolean, nullable=False, server_default="false"),
    Column("repeat_of", Text),
    Column("tool_fingerprint", Text),
    Column("may_have_run", Boolean, nullable=False, server_default="false"),
    Column("has_facts", Boolean, nullable=False, server_default="false"),
    Column("original_payload", Json),
    Column("original_digest", Text, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("erased_by", Text),
    Column("erased_edit", Boolean),
    Column("revises", Text),
    Column("connection", Json),
    Column("marks", Json),
)
_CHANGING = (
    Column("version", Integer, nullable=False),
    Column("edited_by", Text),
    Column("edits", Json),
    Column("digest", Text, nullable=False),
    Column("terms", Json, nullable=False),
    Column("messengers", Json),
    Column("facts", Json),
    Column("amounts", Json),
    Column("totals", Json),
    Column("audience", Json, nullable=False),
    Column("votes", Json, nullable=False),
    Column("status", Text, nullable=False),
    Column("resolution", Text),
    Column("review_message", Json),
    Column("cancelled_by", Text),
    Column("outcome", Json),
    Column("awaits_report", Boolean, nullable=False, server_default="false"),
    Column("settled_by", Text),
    Column("late_report", Json),
    Column("processed", Boolean, nullable=False),
    Column("claim", Text),
    Column("watched", Boolean, nullable=False),
    Column("escalated", Boolean, nullable=False),
    Column("escalate_at", Time),
    Column("expires_at", Time),
    Column("updated_at", Time, nullable=False),
    Column("reviewed_at", Time),
    Column("due_at", Time),
    Column("revise", Boolean, nullable=False, server_default="false"),
    Column("tool_changed_at", Time),
)
table = Table(
    "reviews",
    metadata,
    *_FIXED,
    *_CHANGING,
    Column("edited_payload", Json),
    Column("position", BigInteger, Identity(), nullable=False),
    Index("reviews_position", "position", unique=True),
    Index("reviews_owner", "user_id", "position"),
    Index("reviews_run", "graph_exec_id", "position"),
    Index("reviews_waiting", "user_id", "position", postgresql_where=IS_WAITING),
    Index("reviews_agent", "agent", "position"),
    Index("reviews_created", "created_at", postgresql_include=["position"]),
    Index(
        "reviews_unknown", "position", postgresql_where=f"{_IS_REPORTED_UNKNOWN} OR awaits_report"
    ),
    Index("reviews_grant", "grant_id", "position", postgresql_where="grant_id IS NOT NULL"),
    Index("reviews_due", "due_at", postgresql_where="due_at IS NOT NULL"),
    Index("reviews_erasable", "reviewed_at", "position", postgresql_where=IS_ERASABLE),
    Index("reviews_sent_back", "graph_exec_id", postgresql_where="revise"),
    Index("reviews_sent_back_lately", "reviewed_at", postgresql_where="revise"),
    # Of two requests that race to be the next try, the second is not inserted, and reads again.
    Index("reviews_revises", "revises", unique=True, postgresql_where="revises IS NOT NULL"),
)

WRITTEN = column_names(table, but=["position"])
CHANGING = tuple(column.name for column in _CHANGING)
_as_written = attrgetter(*WRITTEN)
# These may be large, and never change.
_NOT_SENT_AGAIN = {column.name: None for column in _FIXED if column.type is Json}
_READ = column_names(table, but=["position", "due_at"])


def columns(unparsed: Sequence[str] = ()) -> str:
    """What `review_in` takes, with some JSON columns as their bytes."""
    each = (f"json_send({name}) AS {name}" if name in unparsed else f'"{name}"' for name in _READ)
    return f"statement_timestamp() AS now, {', '.join(each)}"


def readable(column: str) -> str:
    """A JSON column that SQL can look into, which it refuses to do where a string holds NUL."""
    return rf"replace({column}::text, '\u0000', '\ufffd')::json"


COLUMNS = columns()
POLICY = "terms ->> 'policy'"
SHOWS_RUN = "coalesce((terms ->> 'show_run')::boolean, false)"
OUTCOME = f"CASE WHEN {IS_UNKNOWN} THEN 'unknown' ELSE {readable('outcome')} ->> 'status' END"
EACH_VOTE = f"json_array_elements({readable('votes')}) AS vote"
_IS_COVERED = stops.covers(
    "reviews.agent", "reviews.node_id", "reviews.user_id", "reviews.graph_exec_id"
)
STOP = stops.first_that(_IS_COVERED)

THIS_OR_NULLS = f"(SELECT) AS always LEFT JOIN {table} ON node_exec_id = :node_exec_id"
_WAITING_IN_RUN = waiting_counts.of("reviews.user_id", "reviews.graph_exec_id")
_ONE = f"SELECT {COLUMNS}, {STOP} AS stop, {_WAITING_IN_RUN} FROM {THIS_OR_NULLS}"
_SEVERAL = f"SELECT {COLUMNS}, {STOP} AS stop FROM {table} WHERE node_exec_id = ANY(:ids)"
_WAITING_UNDER_NEW_STOPS = f"""
    SELECT DISTINCT node_exec_id FROM {stops.table} AS stop, LATERAL (
        SELECT node_exec_id FROM {table} WHERE {IS_WAITING} AND {_IS_COVERED} LIMIT :most
    ) AS covered WHERE stop.{stops.IN_FORCE} AND NOT swept LIMIT :most
"""
# A statement takes this lock before it reads the stops, and holds it until its commit shows.
_WRITERS = f"""
    SELECT virtualtransaction AS id FROM pg_locks
    WHERE relation = '{table}'::regclass AND mode = 'RowExclusiveLock' AND granted
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
_NEXT_DUE = f"""
    SELECT node_exec_id, due_at - now() AS wait FROM {table}
    WHERE due_at IS NOT NULL ORDER BY due_at LIMIT :most
"""
_BACKLOG = f"""
    SELECT count(*) AS waiting, coalesce(now() - min(created_at), '0') AS age
    FROM {table} WHERE {IS_WAITING}
"""


def review_in(row: Row) -> Review:
    """The review in a row that starts with `COLUMNS`."""
    fields = dict(zip(("now", *_READ), row.values(), strict=False))
    fields["status"] = ReviewStatus(row["status"])
    fields["resolution"] = row["resolution"] and Resolution(row["resolution"])
    fields["terms"] = Terms.model_validate(row["terms"])
    fields["amounts"] = tuple(map(_amount_in, row["amounts"] or ()))
    fields["marks"] = tuple(map(Mark.model_validate, row["marks"] or ()))
    fields["connection"] = row["connection"] and ConnectedAccount(**row["connection"])
    fields["held"] = fields["amounts"] if fields["status"] is ReviewStatus.WAITING else ()
    fields["votes"] = [CastVote.model_validate(vote) for vote in row["votes"]]
    fields["edits"] = tuple(map(MadeEdit.model_validate, row["edits"] or ()))
    for name in ("outcome", "late_report"):
        fields[name] = row[name] and ReportedOutcome.model_validate(row[name])
    fields["waiting_in_run"] = row.get("waiting_in_run")
    if stop := row.get("stop"):
        fields["stop"] = stops.stop_in(stop)
    return Review(**fields)


def next_version(review: Review) -> dict[str, Any]:
    """The value of each column that is `WRITTEN`."""
    values = dict(zip(WRITTEN, _as_written(review), strict=True)) | {
        "version": review.version + 1,
        "terms": review.terms.model_dump(),
        "amounts": [_stored(amount) for amount in review.amounts] or None,
        "marks": [mark.model_dump() for mark in review.marks] or None,
        "connection": review.connection and review.connection.model_dump(),
        "votes": [vars(vote) for vote in review.votes],
        "edits": [edit.model_dump() for edit in review.edits] or None,
        "outcome": review.outcome and review.outcome.model_dump(),
        "late_report": review.late_report and review.late_report.model_dump(),
        # It may be large, so only an edit writes it.
        "edited_payload": review.edited_payload if review.has_new_edit else None,
    }
    return values | _NOT_SENT_AGAIN if review.version else values


def _amount_in(stored: dict[str, Any]) -> Amount:
    amount = Decimal(str(stored["amount"]))
    return Amount(stored["total"], stored["key"], amount, "is_given_back" in stored)


def _stored(each: Amount) -> dict[str, Any]:
    stored = {"total": each.total, "key": each.key, "amount": str(each.amount)}
    return stored | {"is_given_back": True} if each.is_given_back else stored


async def read(database: Database, ids: Sequence[str]) -> list[Review]:
    if len(ids) > 1:
        return [review_in(row) for row in await database.fetch(_SEVERAL, ids=ids)]
    row = await database.look_up(_ONE, node_exec_id=ids[0])
    return [review_in(row)] if row["version"] else []


async def waiting_under_new_stops(queries: Queries, most: int) -> list[str]:
    return [row["node_exec_id"] for row in await queries.fetch(_WAITING_UNDER_NEW_STOPS, most=most)]


async def writers(queries: Queries) -> set[str]:
    """The transactions that have begun to write reviews, and have not ended."""
    return {row["id"] for row in await queries.fetch(_WRITERS)}


async def waiting_among(queries: Queries, ids: Sequence[str]) -> list[str]:
    among = f"SELECT node_exec_id FROM {table} WHERE node_exec_id = ANY(:ids) AND {IS_WAITING}"
    return [row["node_exec_id"] for row in await queries.fetch(among, ids=ids)]


async def erased_among(transaction: Queries, ids: Sequence[str]) -> set[str]:
    """Those of these reviews that are erased. No other is, until the transaction has ended."""
    locking = f"""
        SELECT node_exec_id, erased_by FROM {table} WHERE node_exec_id = ANY(:ids)
        ORDER BY node_exec_id FOR SHARE
    """
    rows = await transaction.fetch(locking, ids=ids)
    return {row["node_exec_id"] for row in rows if row["erased_by"]}


async def next_due(queries: Queries, most: int) -> dict[str, float]:
    """The seconds until each of the next deadlines and escalations, by review id."""
    rows = await queries.fetch(_NEXT_DUE, most=most)
    return {row["node_exec_id"]: row["wait"].total_seconds() for row in rows}


async def backlog(queries: Queries) -> tuple[int, timedelta]:
    """How many reviews wait, and the age of the oldest."""
    (row,) = await queries.fetch(_BACKLOG)
    return row["waiting"], row["age"]
