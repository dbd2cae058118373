"""Saving any number of changes, with their messages and wake-ups, by one statement.

A round trip, and PostgreSQL's setting up of a statement, cost more than a row does. So each value
goes as an array, with an element for each change.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import asyncpg
from sqlalchemy.dialects import postgresql

from handrail import jsontext
from handrail.models import OperationStatus as Status
from handrail_service.storage.database import Connection
from handrail_service.storage.sql import listed
from handrail_service.storage.writer import LIMIT_LOCK_WAITS, Conflict
from handrail_tools.operations.change import Change
from handrail_tools.operations.storage.table import CHANGING, FIELDS, KEY, LARGE, table
from handrail_tools.schema import outbox

WAKEUP_CHANNEL = "handrail_tools"


class Save(NamedTuple):
    change: Change
    is_new: bool
    wakes: str | None
    """A key to wake, beside the operation's id."""


def _unnest(types: dict[str, str], name: str, prefix: str = "") -> str:
    arrays = ", ".join(f":{prefix}{column}::{kind}[]" for column, kind in types.items())
    return f"unnest({arrays}) WITH ORDINALITY AS {name} ({listed(types)}, place)"


_DIALECT = postgresql.dialect()  # type: ignore[no-untyped-call]
# Arrays cannot be nested unevenly, so each call's groups go as JSON.
_GIVEN = {name: table.c[name].type.compile(_DIALECT) for name in FIELDS} | {"groups": "text"}
_GIVEN |= {"due_in": "float8", "is_new": "boolean", "wakes": "text"}
_MESSAGE = dict.fromkeys(("lane", "address", "subject", "trace"), "text")
_MESSAGE |= {"body": "bytea", "of_place": "bigint"}
_GROUPS = "ARRAY(SELECT json_array_elements_text(groups::json))"

# An upsert, since it always goes by an index, however small the table was when it was planned.
_SAVE = f"""
    WITH given AS (
        SELECT * FROM {_unnest(_GIVEN, "given")} WHERE (SELECT {LIMIT_LOCK_WAITS})
    ), written AS (
        INSERT INTO {table} AS stored ({listed(FIELDS)}, watched, due_at)
        SELECT {", ".join(_GROUPS if name == "groups" else name for name in FIELDS)},
            status <> 'running', clock_timestamp() + make_interval(secs => due_in)
        FROM given WHERE is_new OR (SELECT true FROM {table} WHERE id = given.id) ORDER BY place
        ON CONFLICT ({listed(KEY)}) DO UPDATE SET
            {", ".join(f"{name} = excluded.{name}" for name in (*CHANGING, "due_at"))},
            {", ".join(f"{name} = coalesce(excluded.{name}, stored.{name})" for name in LARGE)},
            watched = stored.watched OR excluded.status = 'queued'
        WHERE stored.id = excluded.id AND stored.version = excluded.version - 1
        RETURNING id, version, watched, resume_queue
    ), saved AS (
        SELECT id, place, resume_queue, wakes, watched AND NOT is_new AS has_watcher
        FROM written JOIN given USING (id, version)
    ), told AS (
        INSERT INTO {outbox.table} (lane, address, body, subject, trace)
        SELECT lane, coalesce(address, resume_queue), body, subject, trace
        FROM {_unnest(_MESSAGE, "message", "message_")} JOIN saved ON saved.place = of_place
        WHERE coalesce(address, resume_queue) IS NOT NULL ORDER BY message.place
        RETURNING lane
    )
    SELECT ARRAY(SELECT DISTINCT lane FROM told) AS lanes, array_agg(place) AS places,
        count(CASE WHEN has_watcher THEN pg_notify('{WAKEUP_CHANNEL}', id) END),
        count(CASE WHEN wakes IS NOT NULL THEN pg_notify('{WAKEUP_CHANNEL}', wakes) END)
    FROM saved
"""
_fields_of = attrgetter(*FIELDS)
_PLACE_OF = {name: place for place, name in enumerate(FIELDS)}


class Saved(NamedTuple):
    which: list[bool]
    """For each change. One is not saved if its key is taken, or another writer came first."""
    lanes: list[str]
    """Those of the outbox that gained messages."""


async def save(
    connection: Connection, saves: Sequence[Save], lock_timeout: str | None = None
) -> Saved:
    """Raises `Conflict`, with nothing saved, if it lost a race for locks."""
    # New calls queue in the order in which they came. The others are locked in that of their ids.
    order = sorted(range(len(saves)), key=lambda n: _lock_order(saves[n]))
    rows, messages = [], []
    for place, each in enumerate(map(saves.__getitem__, order), 1):
        rows.append(_row_of(each))
        for told in each.change.messages:
            # One with no address goes to the row's resume queue, if it has one.
            address = told.address or None
            messages.append((told.lane, address, told.subject, told.trace, told.body, place))
    values = dict(zip(_GIVEN, zip(*rows, strict=True), strict=True))
    for name, column in zip(_MESSAGE, zip(*messages, strict=True), strict=True):
        values[f"message_{name}"] = column
    try:
        [result] = await connection.fetch(_SAVE, lock_timeout=lock_timeout, **values)
    except (asyncpg.DeadlockDetectedError, asyncpg.SerializationError):
        raise Conflict from None
    saved = {order[place - 1] for place in result["places"] or ()}
    return Saved([n in saved for n in range(len(saves))], result["lanes"])


def _lock_order(each: Save) -> str:
    return "" if each.is_new else each.change.operation.id


def _row_of(each: Save) -> list[Any]:
    operation = each.change.operation
    row = [*_fields_of(operation), each.change.due_in, each.is_new, each.wakes]
    row[_PLACE_OF["groups"]] = jsontext.dumps(operation.groups).decode()
    # These may be large, so they are sent only where they can have changed.
    if not (each.is_new or operation.status is Status.AWAITING_REVIEW):
        row[_PLACE_OF["review_terms"]] = row[_PLACE_OF["facts"]] = None
        if operation.status is not Status.QUEUED:
            row[_PLACE_OF["arguments"]] = row[_PLACE_OF["review_message"]] = None
    return row
