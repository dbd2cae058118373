"""The table of marks. An empty `user_id` or `graph_exec_id` stands for every one."""

from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import Column, Index, Table, Text

from handrail import models
from handrail_review.schema import metadata
from handrail_service.internal.marks import SECONDS_REMEMBERED, Mark, has_no_run
from handrail_service.storage.database import Queries
from handrail_service.storage.sql import Time
from handrail_service.storage.writer import Statement, Write

table = Table(
    "marks",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("user_id", Text, primary_key=True),
    Column("graph_exec_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("node_id", Text, nullable=False),
    Column("node_exec_id", Text),
    Column("set_in", Text),
    Column("set_at", Time, nullable=False),
    Column("used_at", Time, nullable=False),
    Index("marks_age", "used_at"),
)

_KEY = ("agent", "user_id", "graph_exec_id", "name")
# A runner skips a mark that it has lately stored, so `set_at` may lag by that many seconds.
_IS_RECENT = f"set_at > now() - interval '24 hours {SECONDS_REMEMBERED} seconds'"
# `used_at` lags behind its run's use by up to this.
_LAG = "interval '12 hours'"
_LONG_AGO = f"now() - interval '30 days' - {_LAG}"

SET = Statement(
    f"""
    INSERT INTO {table} ({", ".join(_KEY)}, node_id, node_exec_id, set_in, set_at, used_at)
    VALUES (:agent, :user_id, :graph_exec_id, :name, :node_id, :node_exec_id, :set_in, now(), now())
    ON CONFLICT ({", ".join(_KEY)}) DO UPDATE SET node_id = :node_id,
        node_exec_id = :node_exec_id, set_in = :set_in, set_at = now(), used_at = now()
    """,
    lock_order=_KEY,
)
_BORNE = f"""
    SELECT DISTINCT ON (name) name, node_id, node_exec_id, set_in AS graph_exec_id, set_at
    FROM {table} AS mark
    WHERE agent = :agent AND user_id IN (:user_id, '') AND name = ANY(:names) AND ({{covers}})
    ORDER BY name, mark.graph_exec_id = :run DESC, set_at DESC
"""
_IN_A_RUN = _BORNE.format(
    covers=f"graph_exec_id IN (:run, '') AND (graph_exec_id = :run OR {_IS_RECENT})"
)
_WITH_NO_RUN = _BORNE.format(covers=_IS_RECENT)


def to_set(
    marks: Iterable[Mark],
    agent: str | None,
    user_id: str | None,
    run: str,
    node_id: str,
    call_id: str | None,
) -> Iterator[Write]:
    own_run = None if has_no_run(run) else run
    call = {"agent": agent or "", "node_id": node_id, "node_exec_id": call_id, "set_in": own_run}
    for name, scope in marks:
        own = {"name": name, "user_id": user_id or "", "graph_exec_id": own_run or ""}
        yield Write(SET, call | own)
        if scope == "agent":
            yield Write(SET, call | {"name": name, "user_id": "", "graph_exec_id": ""})


async def borne_by(
    queries: Queries, names: Sequence[str], agent: str | None, user_id: str, run: str
) -> tuple[models.Mark, ...]:
    """Those of these marks that cover a request, each with the latest call that set it."""
    statement = _WITH_NO_RUN if has_no_run(run) else _IN_A_RUN
    rows = await queries.fetch(statement, names=names, agent=agent or "", user_id=user_id, run=run)
    return tuple(models.Mark(**row) for row in rows)


async def renew(queries: Queries, runs: Table, reviews: Table) -> None:
    """A run is in use when history records it, and while a review of it changes or waits."""
    same_run = "(user_id, graph_exec_id) = (mark.user_id, mark.graph_exec_id)"
    last_use = f"""greatest(
        (SELECT max(updated_at) FROM {runs} WHERE {same_run}),
        (
            SELECT max(CASE WHEN status = 'WAITING' THEN now() ELSE updated_at END)
            FROM {reviews} WHERE {same_run}
        )
    )"""
    renewing = f"""
        UPDATE {table} AS mark SET used_at = {last_use} WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM {table} AS mark
            WHERE used_at < now() - {_LAG} AND {last_use} > used_at + {_LAG}
            FOR UPDATE SKIP LOCKED
        ))
    """
    await queries.fetch(renewing)


async def drop_ended(queries: Queries, most: int) -> int:
    dropping = f"""
        DELETE FROM {table} WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM {table} WHERE used_at < {_LONG_AGO} LIMIT :most FOR UPDATE SKIP LOCKED
        )) RETURNING true
    """
    return len(await queries.fetch(dropping, most=most))
