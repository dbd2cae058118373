"""The runs that an erasure was asked to erase. They outlast the search that found them."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, Column, Index, Table, Text

from handrail.models.erasures import MAX_RUNS_NAMED, RunName
from handrail_review.erasure.erasure import RUNS_AT_ONCE, Erasure
from handrail_review.erasure.storage import mentions
from handrail_review.schema import metadata
from handrail_service.internal.call_erasures import as_columns
from handrail_service.storage.database import Queries

table = Table(
    "erasure_runs",
    metadata,
    Column("erasure_id", Text, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("user_id", Text, nullable=False),
    Column("graph_exec_id", Text, nullable=False),
    # `due`, and then `spared` or `erased`. The recorder drops late events of an erased run.
    Column("state", Text, nullable=False, server_default="due"),
    Index("erasure_runs_run", "graph_exec_id"),
    Index("erasure_runs_spared", "erasure_id", "number", postgresql_where="state = 'spared'"),
)

_RUN = "user_id, graph_exec_id"
_GIVEN = "unnest(:run_owners::text[], :run_ids::text[]) AS given (user_id, graph_exec_id)"
_IN_HAND = f"""
    erasure_id = :id AND number > :after_run AND number <= :after_run + {RUNS_AT_ONCE}
    AND state <> 'spared'
"""
# Conditions on any row that names a run. They take `Erasure.values`.
IS_IN_HAND = f"({_RUN}) IN (SELECT {_RUN} FROM {table} WHERE {_IN_HAND})"
IS_ERASED = f"({_RUN}) IN (SELECT {_RUN} FROM {table} WHERE erasure_id = :id AND state = 'erased')"


async def add(transaction: Queries, erasure: Erasure, runs: Sequence[RunName] | None) -> int:
    """With no `runs`, all that the erasure's search found. Returns how many."""
    source = f"{mentions.found} WHERE mention_id = :mention_id" if runs is None else _GIVEN
    adding = f"""
        WITH added AS (
            INSERT INTO {table} (erasure_id, number, {_RUN})
            SELECT :id, row_number() OVER (), {_RUN} FROM {source} RETURNING true
        ) SELECT count(*) FROM added
    """
    return int(await transaction.value(adding, **erasure.values, **as_columns(runs or [])))


async def in_hand(queries: Queries, erasure: Erasure) -> list[RunName]:
    """The group that the erasure is working on, less those that it has spared."""
    rows = await queries.fetch(f"SELECT {_RUN} FROM {table} WHERE {_IN_HAND}", **erasure.values)
    return [RunName(**row) for row in rows]


async def spare(transaction: Queries, erasure: Erasure, runs: Sequence[RunName]) -> None:
    sparing = f"""
        UPDATE {table} SET state = 'spared'
        WHERE {_IN_HAND} AND ({_RUN}) IN (SELECT * FROM {_GIVEN})
    """
    await transaction.fetch(sparing, **erasure.values, **as_columns(runs))


async def note_erased(transaction: Queries, erasure: Erasure) -> None:
    noting = f"UPDATE {table} SET state = 'erased' WHERE {_IN_HAND} AND state = 'due'"
    await transaction.fetch(noting, **erasure.values)


async def spared(queries: Queries, erasure: Erasure) -> tuple[list[RunName], int]:
    """The first of them, and how many there are."""
    listing = f"""
        SELECT {_RUN}, count(*) OVER () FROM {table} WHERE erasure_id = :id AND state = 'spared'
        ORDER BY number LIMIT {MAX_RUNS_NAMED}
    """
    rows = await queries.fetch(listing, id=erasure.id)
    return [RunName(**row) for row in rows], rows[0]["count"] if rows else 0
