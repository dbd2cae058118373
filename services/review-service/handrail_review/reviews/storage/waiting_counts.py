"""How many reviews wait in each run. Racing decisions queue on the row, so the last counts zero."""

from collections.abc import Callable, Iterable

from sqlalchemy import Column, Integer, Table, Text

from handrail_review.reviews.review import Review
from handrail_review.schema import metadata
from handrail_service.storage.writer import Statement, Write

table = Table(
    "runs",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("graph_exec_id", Text, primary_key=True),
    Column("waiting", Integer, nullable=False),
)

COUNT = Statement(
    f"""
    INSERT INTO {table} AS run (user_id, graph_exec_id, waiting)
    VALUES (:user_id, :graph_exec_id, :more)
    ON CONFLICT (user_id, graph_exec_id) DO UPDATE SET waiting = run.waiting + :more
    RETURNING waiting
    """,
    fenced=True,
    lock_order=("user_id", "graph_exec_id"),
)


def of(user_id: str, graph_exec_id: str) -> str:
    """SQL for the column `waiting_in_run`, from SQL for the run's two ids."""
    its = f"(run.user_id, run.graph_exec_id) = ({user_id}, {graph_exec_id})"
    return f"coalesce((SELECT waiting FROM {table} AS run WHERE {its}), 0) AS waiting_in_run"


def count(review: Review, more: int, then: Callable[[int], Iterable[Write]] | None = None) -> Write:
    """Add to the number that wait in a review's run. `then` is given the new number."""
    values = {"user_id": review.user_id, "graph_exec_id": review.graph_exec_id, "more": more}
    return Write(COUNT, values, then and (lambda run: then(run["waiting"])))
